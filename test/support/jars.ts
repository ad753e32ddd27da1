import { spawnSync } from "node:child_process";
import { existsSync, renameSync } from "node:fs";
import { basename, join } from "node:path";
import { toolsFolder } from "../../scripts/toolchain.mjs";

/** The class path of the peer whose pom.xml is in `folder`, fetched from Maven Central on first use. */
export function classPath(folder) {
  const jars = join(toolsFolder, "jars", basename(folder));
  if (!existsSync(jars)) {
    const settings = ["-gs", join(import.meta.dirname, "maven-settings.xml")];
    const args = [
      "-q",
      "-B",
      ...settings,
      "-f",
      join(folder, "pom.xml"),
      "dependency:copy-dependencies",
      `-DoutputDirectory=${jars}.part`,
    ];
    if (spawnSync("mvn", args, { stdio: "inherit" }).status !== 0)
      throw new Error("This needs Java 17 and Maven. Install both, and run it again.");
    renameSync(`${jars}.part`, jars);
  }
  return join(jars, "*");
}
