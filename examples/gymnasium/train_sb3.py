"""Train Stable-Baselines3's PPO on the vector environment, then drive laps with it.

pip install stable-baselines3
python examples/gymnasium/train_sb3.py [--observation state|pooled_camera] [--track T] [--steps N]
"""

import argparse
import time

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

from racecar_rl.gym.sb3 import Sb3VecEnv

ENV = "racecar_rl.gym:Racecar-v0"
CARS, LAPS = 64, 10


def train(steps, **keywords):
    envs = VecNormalize(Sb3VecEnv(gymnasium.make_vec(ENV, CARS, **keywords)), norm_obs=False, gamma=0.97)
    model = PPO("MlpPolicy", envs, n_steps=32, batch_size=256, n_epochs=4, gamma=0.97, seed=0, device="cpu")
    model.learn(steps)
    envs.close()
    return model


def drive(model, **keywords):
    with gymnasium.make(ENV, **keywords) as env:
        for lap in range(LAPS):
            observation, info = env.reset(seed=lap)
            while info["status"] == "in_progress":
                action, _ = model.predict(observation, deterministic=True)
                observation, _, _, _, info = env.step(action)
            print(f"Lap {lap + 1}: {info['status']}, {info['progress']:.0f} % in {info['seconds']:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--observation", choices=["state", "pooled_camera"], default="state")
    parser.add_argument("--track", default="harbour")
    parser.add_argument("--steps", type=int, default=200_000)
    keywords = vars(parser.parse_args())
    steps = keywords.pop("steps")

    torch.set_num_threads(1)  # more only slow a network this small
    began = time.monotonic()
    model = train(steps, **keywords)
    print(f"Trained for {model.num_timesteps:,} steps in {time.monotonic() - began:.0f} s.")
    drive(model, **keywords)


if __name__ == "__main__":
    main()
