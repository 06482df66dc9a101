"""The job file, the plan, and the stages that bring a store up to date."""
