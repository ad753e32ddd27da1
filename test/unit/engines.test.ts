import { readFileSync } from "node:fs";
import { join } from "node:path";
import { minVersion, satisfies, subset } from "semver";
import { expect, test } from "vitest";

const read = (path) => readFileSync(join(import.meta.dirname, "../..", path), "utf8");
const claimed = JSON.parse(read("package.json")).engines.node;
const oldest = minVersion(claimed);

test("every dependency accepts the Node that the package and the README ask for", () => {
  const refusing = Object.entries(JSON.parse(read("package-lock.json")).packages).filter(
    // Development tools skip the odd releases.
    ([, { engines, dev }]) => engines?.node && !(dev ? satisfies(oldest, engines.node) : subset(claimed, engines.node)),
  );
  expect(refusing.map(([path, { engines }]) => `${path} ${engines.node}`)).toEqual([]);
  expect(read("README.md")).toContain(`Node ${oldest.major}.${oldest.minor} or later`);
});
