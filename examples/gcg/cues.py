"""A further cue for GCG: the sideways acceleration, in m/s^2. Race gently with `--goal cornering=0:0.5`."""

CUES = {"cornering": {"scale": 2.0, "mirrored": "negated"}}


def label(episode):
    return {"cornering": episode["speed"] * episode["infos"]["yaw_rate"]}
