// Preloaded into `tailrace run --state state`. Kills it once round KILL_IN_ROUND has one data file in the lake.
const { readFileSync } = require("node:fs");
const http = require("node:http");

const { request } = http;
let isHalfPublished = false;

http.request = (options, ...rest) => {
  if (options.method === "PUT") {
    if (isHalfPublished) process.kill(process.pid, "SIGKILL");
    const { enqueued } = JSON.parse(readFileSync("state/items/changefeeds/default.json", "utf8")).body;
    isHalfPublished = enqueued >= Number(process.env.KILL_IN_ROUND) && /\.(csv|parquet)\b/.test(options.path);
  }
  return request(options, ...rest);
};
require("node:module").syncBuiltinESMExports();
