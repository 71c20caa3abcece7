"""The training, rollout, evaluation and recording loops, free of ROS."""
