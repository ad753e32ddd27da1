// Preloaded into a measured process, which then reports what it used on descriptor 3.
const { readFileSync, writeSync } = require("node:fs");

// On Linux, maxRSS starts from the size of the parent.
const peakKilobytes = () =>
  process.platform === "linux"
    ? Number(/VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1])
    : process.resourceUsage().maxRSS;

process.on("exit", () => {
  const { user, system } = process.cpuUsage();
  writeSync(3, JSON.stringify({ cpuSeconds: (user + system) / 1e6, megabytes: peakKilobytes() / 1024 }));
});
