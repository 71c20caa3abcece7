name: Tests

on: [push, pull_request]

permissions:
  contents: read

env:
  ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST
  RAY_USAGE_STATS_ENABLED: "0"
  AWS_EC2_METADATA_DISABLED: "true"

jobs:
  without-ros:
    strategy:
      fail-fast: false
      matrix:
        include:
          - system: ubuntu-latest
            tests: test
          # The other tests stop and count processes with calls that only Linux has.
          - system: windows-latest
            tests: test/system/test_every_system.py test/algorithms test/race test/track test/training
          - system: macos-latest
            tests: test/system/test_every_system.py test/algorithms test/race test/track test/training
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - if: runner.os == 'Linux'
        run: pip install torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu
      - run: pip install --constraint tools/pins/libraries.txt --editable ".[test]"
      - run: python -m pytest --numprocesses auto --dist loadfile ${{ matrix.tests }}

  jazzy:
    runs-on: ubuntu-latest
    container: ros:jazzy
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: |
          apt-get update
          apt-get install -y g++ python3-dev python3-venv rsync
          rosdep update
          rosdep install --from-paths . --ignore-src --rosdistro jazzy -y
      - name: colcon test
        run: source /opt/ros/jazzy/setup.bash && ./run test all
      - name: ros2 launch
        run: |
          source /opt/ros/jazzy/setup.bash
          ./run shell ros2 launch racecar_rl training.launch.py
          ./run shell ros2 launch racecar_rl evaluation.launch.py race_type:=HEAD_TO_BOT
