#!/usr/bin/env node
// An import would bring in the bundle before its compiled code can be used.
const { statSync } = process.getBuiltinModule("node:fs");
const module = process.getBuiltinModule("node:module");
const { join } = process.getBuiltinModule("node:path");

// Compiled code is kept beside the source, since other users can write to the default folder. Node 20 keeps none.
// Nor does `sudo`, whose files the source's owner could not remove.
const folder = import.meta.dirname;
if (statSync(folder).uid === (process.getuid?.() ?? 0)) module.enableCompileCache?.(join(folder, "compiled"));
await import("./program.ts");
