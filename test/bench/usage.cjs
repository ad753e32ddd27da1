// Preloaded into a measured process, which then reports what it used on descriptor 3.
process.on("exit", () => {
  const { user, system } = process.cpuUsage();
  const megabytes = process.resourceUsage().maxRSS / 1024;
  require("node:fs").writeSync(3, JSON.stringify({ cpuSeconds: (user + system) / 1e6, megabytes }));
});
