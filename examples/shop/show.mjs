// What `npm start` runs: a small shop's changes become a lake, which is then shown and queried.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const root = join(import.meta.dirname, "../..");
const lake = join(root, "out/shop");

function tailrace(...args) {
  console.log(`\n$ tailrace ${args.map((arg) => (/[ ?]/.test(arg) ? `"${arg}"` : arg)).join(" ")}`);
  const { status } = spawnSync(process.execPath, [join(root, "dist/lib/cli/main.js"), ...args], {
    cwd: root,
    stdio: "inherit",
  });
  if (status !== 0) process.exit(status ?? 1);
}

console.log("Two orders swap their keys, a record arrives twice, a column is added, and card numbers stay hidden.");
rmSync(lake, { recursive: true, force: true });
tailrace(
  "run",
  "examples/shop/changes.jsonl",
  "--config",
  "examples/shop/changefeed.toml",
  "--sink-uri",
  `${pathToFileURL(lake)}?protocol=csv`,
);

console.log();
for (const file of readdirSync(lake, { recursive: true }).sort()) {
  if (!/\.\w+$|^metadata$/.test(file)) continue;
  console.log(join("out/shop", file));
  if (!file.endsWith(".csv")) continue;
  for (const line of readFileSync(join(lake, file), "utf8").trim().split("\r\n").slice(0, 8))
    console.log(`    ${line}`);
}

tailrace("query", "SELECT * FROM shop_orders_latest ORDER BY id", "--lake", "out/shop");
