#!/usr/bin/env node
import module from "node:module";
import { join } from "node:path";

// Compiled code is kept beside the source, since other users can write to the default folder. Node 20 keeps none.
module.enableCompileCache?.(join(import.meta.dirname, "compiled"));
await import("./program.ts");
