"""Options for what stands or drives on the track."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from racecar_rl.settings.option import Options, option

MAX_OBJECTS = 50
DEFAULT_OBJECTS = 3

COUNT_OF = {"OBJECT_AVOIDANCE": "obstacles", "HEAD_TO_BOT": "bots"}
"""The option that counts what a race type brings."""

RACERS = {"HEAD_TO_MODEL": 2, "F1": 4}
"""How many cars a race type has, where it has several."""
SELF, POOL = "self", "pool"
"""The opponents in training that are not models."""

LapFraction = Annotated[float, Field(ge=0, le=1)]
RaceType = Literal["TIME_TRIAL", "OBJECT_AVOIDANCE", "HEAD_TO_BOT", "HEAD_TO_MODEL", "F1"]
ObstacleType = Annotated[
    Literal["box_obstacle", "deepracer_box_obstacle", "amazon_box_obstacle"],
    # Older parameter files call the plain box BOX.
    BeforeValidator(lambda name: "box_obstacle" if str(name).lower() == "box" else name),
]


class ObjectOptions(Options):
    """Obstacles and bots."""

    race_type: RaceType = option(
        "TIME_TRIAL",
        "The kind of race. OBJECT_AVOIDANCE brings 3 boxes and HEAD_TO_BOT 3 bots, placed at random.",
        yaml="RACE_TYPE",
        env="DR_RACE_TYPE",
    )
    obstacles: int = option(
        0,
        "How many obstacles.",
        yaml="NUMBER_OF_OBSTACLES",
        env="DR_OA_NUMBER_OF_OBSTACLES",
        ge=0,
        le=MAX_OBJECTS,
    )
    obstacle_positions: tuple[tuple[LapFraction, int], ...] = option(
        (),
        "Fixed obstacles, as 'fraction,lane;fraction,lane'. Lane -1 is the outer, and any other the inner.",
        yaml="OBJECT_POSITIONS",
        env="DR_OA_OBJECT_POSITIONS",
        max_length=MAX_OBJECTS,
    )
    random_obstacles: bool = option(
        True,
        "Draw the obstacles' places and lanes anew each episode.",
        yaml="RANDOMIZE_OBSTACLE_LOCATIONS",
        env="DR_OA_RANDOMIZE_OBSTACLE_LOCATIONS",
        fallback=False,
    )
    obstacle_spacing: float = option(
        2.0,
        "The least distance between obstacles, in metres.",
        yaml="MIN_DISTANCE_BETWEEN_OBSTACLES",
        env="DR_OA_MIN_DISTANCE_BETWEEN_OBSTACLES",
        ge=0,
    )
    obstacle_type: ObstacleType = option(
        "box_obstacle", "The kind of box.", yaml="OBSTACLE_TYPE", env="DR_OA_OBSTACLE_TYPE"
    )
    parked_cars: bool = option(
        False, "Use parked cars as obstacles.", yaml="IS_OBSTACLE_BOT_CAR", env="DR_OA_IS_OBSTACLE_BOT_CAR"
    )
    bots: int = option(
        0,
        "How many bot cars.",
        yaml="NUMBER_OF_BOT_CARS",
        env="DR_H2B_NUMBER_OF_BOT_CARS",
        ge=0,
        le=MAX_OBJECTS,
    )
    random_bots: bool = option(
        True,
        "Draw the bots' starting places and lanes anew each episode.",
        yaml="RANDOMIZE_BOT_CAR_LOCATIONS",
        env="DR_H2B_RANDOMIZE_BOT_CAR_LOCATIONS",
        fallback=False,
    )
    bot_spacing: float = option(
        2.0,
        "The least distance between bots, in metres.",
        yaml="MIN_DISTANCE_BETWEEN_BOT_CARS",
        env="DR_H2B_MIN_DISTANCE_BETWEEN_BOT_CARS",
        ge=0,
    )
    bot_speed: float = option(
        0.2,
        "The bots' speed along the centre line, in m/s.",
        yaml="BOT_CAR_SPEED",
        env="DR_H2B_BOT_CAR_SPEED",
        ge=0,
        le=10,
    )
    lane_changes: bool = option(
        False, "Let bots change lanes.", yaml="IS_LANE_CHANGE", env="DR_H2B_IS_LANE_CHANGE"
    )
    lane_time_min: float = option(
        3.0,
        "The shortest time that a bot holds its lane, in seconds.",
        yaml="LOWER_LANE_CHANGE_TIME",
        env="DR_H2B_LOWER_LANE_CHANGE_TIME",
        ge=0,
    )
    lane_time_max: float = option(
        5.0,
        "The longest time that a bot holds its lane, in seconds.",
        yaml="UPPER_LANE_CHANGE_TIME",
        env="DR_H2B_UPPER_LANE_CHANGE_TIME",
        ge=0,
    )
    lane_change_distance: float = option(
        1.0,
        "The distance in which a bot changes lanes, in metres.",
        yaml="LANE_CHANGE_DISTANCE",
        env="DR_H2B_LANE_CHANGE_DISTANCE",
        gt=0,
    )
    bot_penalty: float = option(
        2.0,
        "How long all bots stand still when one hits a car from behind, in seconds.",
        yaml="PENALTY_SECONDS",
        env="DR_H2B_BOT_CAR_PENALTY",
        ge=0,
        le=3600,
    )
