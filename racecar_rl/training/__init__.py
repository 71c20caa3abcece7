"""The training loop and its parts, whatever the algorithm, free of ROS."""
