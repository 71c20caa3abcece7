"""ROS 2 nodes round the worker loops, and the node graph of each launch file."""
