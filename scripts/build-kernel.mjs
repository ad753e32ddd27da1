// Compiles each folder of assembly/ to WebAssembly, inside a module that any bundler can take in.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import asc from "assemblyscript/asc";

const root = join(import.meta.dirname, "..");
const PAGES_PER_MIB = 16;

/** `mebibytes` is what the kernel lays out. */
async function compile(folder, name, mebibytes) {
  const pages = String(mebibytes * PAGES_PER_MIB);
  let binary;
  const { error, stderr } = await asc.main(
    [
      ...[`assembly/${folder}/index.ts`, "--baseDir", root, "--outFile", "kernel.wasm", "-O3", "--noAssert"],
      ...[
        "--enable",
        "simd",
        "--runtime",
        "stub",
        "--use",
        "abort=",
        "--initialMemory",
        pages,
        "--maximumMemory",
        pages,
      ],
    ],
    {
      writeFile(_, bytes) {
        binary = Buffer.from(bytes);
      },
    },
  );
  if (error) throw new Error(stderr.toString());
  writeFileSync(join(root, `dist/vendor/${name}.js`), `export default "${binary.toString("base64")}";\n`);
}

mkdirSync(join(root, "dist/vendor"), { recursive: true });
await compile("records", "json-kernel", 76 + 128);
await compile("lines", "line-kernel", 3);
await compile("rows", "row-kernel", 68);
