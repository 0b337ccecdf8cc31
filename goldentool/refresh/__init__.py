"""An update's steps: plan, guard, commit and publish."""
