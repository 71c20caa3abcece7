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
