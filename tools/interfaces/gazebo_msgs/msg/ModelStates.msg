string[] name
geometry_msgs/Pose[] pose
geometry_msgs/Twist[] twist
