"""The names of topics and services. They are relative, so that a namespace holds a whole graph."""

PAUSE, UNPAUSE = "gazebo/pause_physics", "gazebo/unpause_physics"
PAUSE_DR, UNPAUSE_DR = "gazebo/pause_physics_dr", "gazebo/unpause_physics_dr"
PAUSE_PAIRS = (
    (PAUSE, UNPAUSE),
    (PAUSE_DR, UNPAUSE_DR),
    ("deepracer/pause_physics_dr", "deepracer/unpause_physics_dr"),
)
RESET, STEP, GET_CAPACITY = "simulator/reset", "simulator/step", "simulator/get_capacity"
EXPERIENCE, GET_RUN = "training_worker/experience", "training_worker/get_run"
ADD_FRAMES = "mp4_recorder/add_frames"
SUBSCRIBE, UNSUBSCRIBE = "{car}/save_mp4/subscribe_to_save_mp4", "{car}/save_mp4/unsubscribe_from_save_mp4"
READY = "robomaker_markov_package_ready"
PHASE = "agent/training_phase"

# The free-running simulator's.
CLOCK, TF, TF_STATIC = "clock", "tf", "tf_static"
CAMERA = "{car}/camera/zed/rgb/image_rect_color"
RIGHT_CAMERA = "{car}/camera/zed_right/rgb/image_rect_color_right"
CHASE_VIEW, TOP_VIEW = "{car}/main_camera/zed/rgb/image_rect_color", "sub_camera/zed/rgb/image_rect_color"
SCAN, ODOMETRY = "{car}/scan", "{car}/odom"
JOINT_COMMAND, JOINT_COMMANDS = "{car}/{joint}_controller/command", "{car}/{joint}_controller/commands"
CMD_VEL, ONLY_CARS_CMD_VEL = "{car}/cmd_vel", "cmd_vel"
DRIVE, ONLY_CARS_DRIVE = "{car}/drive", "drive"
GROUND_TRUTH, CENTRE_LINE = "{car}/ground_truth", "track/centre_line"
LAPS, INCIDENTS, STANDINGS = "race/laps", "race/incidents", "race/standings"
TRACK_MARKERS, BODY_MARKERS = "markers/track", "markers/bodies"
MODEL_STATES, RESET_WORLD = "gazebo/model_states", "gazebo/reset_world"
GET_ENTITY_STATE, SET_ENTITY_STATE = "gazebo/get_entity_state", "gazebo/set_entity_state"

# Its services of simulation_interfaces, each named after its type.
GET_FEATURES = "get_simulator_features"
GET_ENTITIES, GET_ENTITIES_STATES = "get_entities", "get_entities_states"
GET_STANDARD_ENTITY_STATE, SET_STANDARD_ENTITY_STATE = "get_entity_state", "set_entity_state"
GET_SIMULATION_STATE, SET_SIMULATION_STATE = "get_simulation_state", "set_simulation_state"
RESET_SIMULATION, STEP_SIMULATION = "reset_simulation", "step_simulation"
