// Draws a moment of a lap from above. Poses are [column, row, angle] in the plan's pixels.

const TRAIL = "#ffd84d";
const JUMP_LENGTHS = 3; // a body that moves further in one step has been put somewhere else

export function drawPlan(canvas, background, lap, moment) {
  const pen = canvas.getContext("2d");
  const [x, y, angle] = poseAt(lap.car, moment);
  pen.drawImage(background, 0, 0);
  Object.assign(pen, { lineWidth: 4, lineJoin: "round", lineCap: "round", strokeStyle: TRAIL });
  pen.beginPath();
  for (const [column, row] of lap.car.poses.slice(0, Math.floor(moment) + 1)) pen.lineTo(column, row);
  pen.lineTo(x, y);
  pen.stroke();
  for (const object of lap.objects) drawBody(pen, object, poseAt(object, moment));
  drawBody(pen, lap.car, [x, y, angle]);
  // On a large track the car is only a few pixels long.
  Object.assign(pen, { lineWidth: 2, strokeStyle: "white" });
  pen.beginPath();
  pen.arc(x, y, Math.max(0.85 * lap.car.size[0], 14), 0, 2 * Math.PI);
  pen.stroke();
}

function poseAt({ poses, size }, moment) {
  const [before, after] = [poses[Math.floor(moment)], poses[Math.ceil(moment)]];
  const hasJumped = Math.hypot(after[0] - before[0], after[1] - before[1]) > JUMP_LENGTHS * size[0];
  return before.map((value, index) => value + (hasJumped ? 0 : (moment % 1) * (after[index] - value)));
}

function drawBody(pen, { size: [length, width], colour }, [x, y, angle]) {
  pen.save();
  pen.translate(x, y);
  pen.rotate(angle);
  Object.assign(pen, { fillStyle: colour, lineWidth: 1.5, strokeStyle: "black" });
  pen.beginPath();
  pen.roundRect(-length / 2, -width / 2, length, width, width / 5);
  pen.fill();
  pen.stroke();
  pen.restore();
}
