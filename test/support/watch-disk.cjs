// Preloaded into the command line. It follows what a power cut would lose, and reports on exit where that mattered.
const fs = require("node:fs");
const { dirname, sep } = require("node:path");

const { openSync, fsync, linkSync, renameSync, mkdirSync, writeFileSync, existsSync } = fs;
const [paths, syncedFiles, unsyncedNames] = [new Map(), new Set(), new Set()];
const report = { syncs: 0, commits: 0, named: 0, faults: [] };
const isScratch = (path) => path.includes(`${sep}.tailrace-`);
const draftOf = (path) => path.split(sep).at(-1);

function named(draft, path) {
  if (isScratch(path)) return;
  report.named++;
  if (!syncedFiles.has(draftOf(draft))) report.faults.push(`${path} was named before its bytes were synced`);
  if (path.includes(`${sep}items${sep}`)) {
    report.commits++;
    for (const name of unsyncedNames)
      if (!path.startsWith(name + sep)) report.faults.push(`${path} came before ${name}`);
  }
  unsyncedNames.add(path);
}

Object.assign(fs, {
  openSync(path, ...rest) {
    const descriptor = openSync(path, ...rest);
    paths.set(descriptor, String(path));
    return descriptor;
  },
  fsync(descriptor, done) {
    const path = paths.get(descriptor);
    const covered = [...unsyncedNames].filter((name) => dirname(name) === path);
    fsync(descriptor, (error) => {
      report.syncs++;
      syncedFiles.add(draftOf(path));
      for (const name of covered) unsyncedNames.delete(name);
      done(error);
    });
  },
  linkSync(from, to) {
    linkSync(from, to);
    named(from, to);
  },
  renameSync(from, to) {
    renameSync(from, to);
    named(from, to);
  },
  mkdirSync(path, options) {
    for (let folder = path; !existsSync(folder) && !isScratch(path); folder = dirname(folder))
      unsyncedNames.add(folder);
    return mkdirSync(path, options);
  },
});
require("node:module").syncBuiltinESMExports();

process.on("exit", () =>
  writeFileSync(process.env.DISK_REPORT, JSON.stringify({ ...report, left: [...unsyncedNames] })),
);
