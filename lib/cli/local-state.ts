import { join } from "node:path";
import type { Storage } from "../log/log.ts";
import { directoryItems } from "../stores/directory-items.ts";
import { directoryObjects } from "../stores/directory-objects.ts";
import { cliRuntime } from "./runtime.ts";

/** The name of the one changefeed that `tailrace run` keeps in a state folder. */
export const LOCAL_CHANGEFEED = "default";

/** A folder in place of the log bucket and the table. */
export function localStorage(folder: string, options = { durable: true }): Storage {
  return {
    objects: directoryObjects(join(folder, "objects"), options),
    items: directoryItems(join(folder, "items"), options),
    runtime: cliRuntime(),
  };
}
