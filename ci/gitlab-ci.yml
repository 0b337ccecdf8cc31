# Include this file, and set two CI variables:
#   GOLDENTOOL_SOURCE  a pinned git URL of goldentool, such as git+https://HOST/goldentool.git@COMMIT
#   GITLAB_TOKEN       masked; a project token with `api` and `write_repository`, role Developer

.goldentool:
  image: python:3.12
  variables:
    GIT_DEPTH: "0"
  before_script:
    - pip install --quiet "goldentool[forge] @ $GOLDENTOOL_SOURCE"

goldens:review:
  extends: .goldentool
  needs: []
  resource_group: goldens-$CI_MERGE_REQUEST_IID
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - verdict=0
    - goldentool review "$CI_MERGE_REQUEST_DIFF_BASE_SHA" HEAD --output golden-review.json || verdict=$?
    # A fork has no token, so there the log gets the report.
    - if [ "$verdict" -le 1 ]; then goldentool comment golden-review.json || goldentool comment golden-review.json --dry-run; fi
    - exit "$verdict"
  artifacts:
    when: always
    paths: [golden-review.json]

# In a schedule that sets GOLDENTOOL_REFRESH, this runs after that pipeline's own tests.
goldens:refresh:
  extends: .goldentool
  stage: .post
  resource_group: goldens-refresh
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $GOLDENTOOL_REFRESH
      when: always
  script:
    - git config user.name goldentool
    - git config user.email "goldentool@$CI_SERVER_HOST"
    # The job's own token cannot push. The helper reads the variable, so no file holds the token.
    - git config remote.origin.pushurl "$CI_SERVER_URL/$CI_PROJECT_PATH.git"
    - git config "credential.$CI_SERVER_URL.helper" '!f() { echo username=oauth2; echo "password=$GITLAB_TOKEN"; }; f'
    - goldentool update "gitlab:$CI_PIPELINE_ID" --only stale --skip-refused --open --draft
