// Preloaded into `tailrace run --state state`. Kills it as it is about to print the messages of round KILL_IN_ROUND.
const { readFileSync } = require("node:fs");

const write = process.stdout.write.bind(process.stdout);

process.stdout.write = (...args) => {
  const { enqueued } = JSON.parse(readFileSync("state/items/changefeeds/default.json", "utf8")).body;
  if (enqueued >= Number(process.env.KILL_IN_ROUND)) process.kill(process.pid, "SIGKILL");
  return write(...args);
};
