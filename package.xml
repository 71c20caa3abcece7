<?xml version="1.0"?>
<package format="3">
  <name>racecar_rl</name>
  <version>0.1.0</version>
  <description>Train a camera-driven racecar with reinforcement learning, and race it through ROS 2.</description>
  <maintainer email="maintainers@users.noreply.racecarrl.example">Racecarrl maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>

  <depend>builtin_interfaces</depend>
  <depend>std_msgs</depend>

  <!-- rosdep cannot supply torch, onnx, numba or PyAV: the Python libraries are in pyproject.toml. -->
  <exec_depend>ackermann_msgs</exec_depend>
  <!-- Later distributions lack gazebo_msgs. The simulator then offers simulation_interfaces alone. -->
  <exec_depend condition="$ROS_DISTRO == jazzy">gazebo_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>rosidl_default_runtime</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>simulation_interfaces</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <member_of_group>rosidl_interface_packages</member_of_group>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
