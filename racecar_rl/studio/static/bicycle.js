// The car that a person drives: the bicycle of sim/car.py, with the constants that the server gives.

export const SUBSTEP = 1 / 60;

const clip = (value, low, high) => Math.min(Math.max(value, low), high);

// Changes `car`, which has x, y, yaw, speed, steering and yawRate.
export function follow(car, model, steering, speed) {
  const blend = (lag) => 1 - Math.exp(-SUBSTEP / lag);
  const [x, y] = [car.x - model.pivot * Math.cos(car.yaw), car.y - model.pivot * Math.sin(car.yaw)];
  car.steering += (steering - car.steering) * blend(model.steering_lag);
  car.speed += clip(
    (model.gain * speed - car.speed) * blend(model.speed_lag),
    -model.braking * SUBSTEP,
    model.acceleration * SUBSTEP,
  );
  const turn = (car.speed * Math.tan(car.steering)) / (model.wheelbase + model.understeer * car.speed ** 2);
  const limit = model.grip / Math.max(Math.abs(car.speed), 0.05);
  car.yawRate += (clip(turn, -limit, limit) - car.yawRate) * blend(model.yaw_lag);
  const course = car.yaw + (car.yawRate * SUBSTEP) / 2;
  car.yaw += car.yawRate * SUBSTEP;
  car.x = x + SUBSTEP * car.speed * Math.cos(course) + model.pivot * Math.cos(car.yaw);
  car.y = y + SUBSTEP * car.speed * Math.sin(course) + model.pivot * Math.sin(car.yaw);
}
