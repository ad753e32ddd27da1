import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { toolsFolder } from "../../scripts/toolchain.mjs";

/** The commit of release 0.1. */
export const RELEASED = "c48aaca";

const git = (...args) => execFileSync("git", args, { cwd: join(import.meta.dirname, "../.."), maxBuffer: 1 << 30 });

/** Checks a commit out under `.env/builds`, builds it with its own dependencies, once, and gives its folder. */
export function builtCommit(revision) {
  const commit = git("rev-parse", "--verify", `${revision}^{commit}`).toString().trim();
  const folder = join(toolsFolder, "builds", commit);
  if (existsSync(folder)) return folder;
  console.error(`Building ${revision} in ${folder}`);
  const draft = `${folder}.draft`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(draft, { recursive: true });
  execFileSync("tar", ["-x", "-C", draft], { input: git("archive", commit) });
  execFileSync("npm", ["ci", "--no-audit", "--no-fund"], { cwd: draft, stdio: ["ignore", 2, 2] });
  renameSync(draft, folder);
  return folder;
}
