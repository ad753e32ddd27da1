/** All that an interrupted release left behind, with its input, in one file of `test/fixtures`. */
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { brotliCompressSync, brotliDecompressSync } from "node:zlib";
import { s3Objects } from "../../lib/stores/aws/s3.ts";

/** A round names its sink, so the sinks are in a bucket, which is the same on every machine. */
export const BUCKET = "fixtures";

export const archivePath = (name) => join(import.meta.dirname, `../fixtures/release-0.1-interrupted/${name}.json.br`);
export const loadArchive = (name) => JSON.parse(brotliDecompressSync(readFileSync(archivePath(name))).toString());

export function saveArchive(name, archive) {
  mkdirSync(dirname(archivePath(name)), { recursive: true });
  writeFileSync(archivePath(name), brotliCompressSync(JSON.stringify(archive)));
}

export function packFolder(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(paths.map((path) => [relative(folder, path), readFileSync(path, "base64")]));
}

export function unpackFolder(files, folder) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content, "base64");
  }
}

export async function packPrefix(prefix) {
  const [store, objects] = [s3Objects(BUCKET, prefix), {}];
  for await (const { key } of store.list("")) objects[key] = (await store.get(key)).toString("base64");
  return objects;
}

/** Replaces whatever the prefix held. */
export async function unpackPrefix(objects, prefix) {
  const store = s3Objects(BUCKET, prefix);
  await store.delete(Object.keys(await packPrefix(prefix)));
  for (const [key, content] of Object.entries(objects)) await store.create(key, Buffer.from(content, "base64"));
}
