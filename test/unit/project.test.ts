/** What keeps the manual true to the code. */
import { existsSync, globSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { compileRules } from "../../lib/rules/compile.ts";
import { loadChangefeed, loadDeployment } from "../../lib/setup/load.ts";
import { scratch } from "../support/scratch.ts";

const root = join(import.meta.dirname, "../..");
const read = (path) => readFileSync(join(root, path), "utf8");
const pages = globSync(["README.md", "docs/**/*.md"], { cwd: root });

test("every link in the manual leads somewhere", () => {
  const anchorsIn = (path) =>
    [...read(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      return existsSync(join(root, target)) && (!anchor || anchorsIn(target).includes(anchor))
        ? []
        : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

const examples = pages.flatMap((page) =>
  [...read(page).matchAll(/```toml\n(.*?)```/gs)].map(([, toml]) => [page, toml]),
);

test.each(examples)("a configuration shown in %s loads without a warning", async (_, toml) => {
  const [folder, warnings] = [scratch(), []];
  const log = { info() {}, warn: (message) => warnings.push(message) };
  const configPath = join(folder, "example.toml");
  writeFileSync(configPath, toml);
  writeFileSync(join(folder, "schema.sql"), "");
  const changefeeds = toml.includes("[changefeeds.")
    ? loadDeployment(configPath, log).changefeeds
    : [loadChangefeed({ id: "f", sinkUri: "stdout://?protocol=canal-json", configPath }, log).changefeed];
  for (const { rules } of changefeeds) await compileRules(rules, { log, readSecret: async () => "key" });
  expect(warnings).toEqual([]);
});
