/** Takes a safeguard out of the engine as its file is loaded. Nothing on disk changes. */
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { registerHooks } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { SAFEGUARDS } from "./safeguards.ts";

const pathOf = (name) => join(import.meta.dirname, "../../lib", SAFEGUARDS[name][0]);

/** Throws unless the safeguard's text is in its file exactly once. */
export function sourceWithout(name) {
  if (!Object.hasOwn(SAFEGUARDS, name))
    throw new Error(`There is no safeguard "${name}". There are: ${Object.keys(SAFEGUARDS).join(", ")}.`);
  const [file, text, replacement] = SAFEGUARDS[name];
  const pieces = existsSync(pathOf(name)) ? readFileSync(pathOf(name), "utf8").split(text) : undefined;
  if (pieces?.length === 2) return pieces.join(replacement);
  const found = pieces ? `holds \`${text}\` ${pieces.length - 1} times, not once` : "does not exist";
  throw new Error(
    `The safeguard "${name}" is stale: lib/${file} ${found}. In test/simulation/safeguards.ts, point it at the code ` +
      `that now does this job. Then check it with: npm run simulate -- --safeguards "${name}"`,
  );
}

/** Call it before the engine is imported. */
export function takeOut(name) {
  const [source, { href }] = [sourceWithout(name), pathToFileURL(pathOf(name))];
  registerHooks({ load: (url, context, next) => ({ ...next(url, context), ...(url === href && { source }) }) });
}

/**
 * Runs seeds without the safeguard, and gives the first failure. It throws if there is none, or if the edit merely
 * broke the code, which would say nothing of the simulation.
 */
export async function failureWithout(name, seeds = 10_000) {
  sourceWithout(name);
  const args = [join(import.meta.dirname, "main.ts"), "--without", name, "--seeds", String(seeds)];
  const [stdout, stderr] = await new Promise((resolve) =>
    execFile(process.execPath, args, (_, ...output) => resolve(output)),
  );
  if (/^seed \d+: (?!ReferenceError|SyntaxError|TypeError)/.test(stdout)) return stdout.trim();
  const output = `${stdout}${stderr}`.trim();
  throw new Error(output ? `Taking out "${name}" breaks the code: ${output}` : `${seeds} seeds do not miss "${name}".`);
}
