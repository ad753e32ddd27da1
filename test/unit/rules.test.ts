import * as fc from "fast-check";
import { expect, test } from "vitest";
import { compileRules, DEFAULT_RULES } from "../../lib/rules/compile.ts";
import { columnMatcher, tableMatcher } from "../../lib/rules/matcher.ts";
import { parseScript } from "../../lib/schema/ddl/parse.ts";
import { awkwardText, holds, orRefused, textOf } from "../support/property.ts";

const accepts = (rules, name, caseSensitive = false) => tableMatcher(rules, caseSensitive)({ database: "d", name });

test.each([
  [["*", "!ssn"], "id,name"],
  [["!ssn", "*"], "id,name,ssn"],
  [["!ssn"], ""],
  [["NAME", "id"], "id,name"],
  [["/s/", "# id", " [h-j]? "], "id,ssn"],
  [["[!n]*"], "id,ssn"],
])("the columns %j keep %j", (rules, kept) => {
  expect(["id", "name", "ssn"].filter(columnMatcher(rules).accepts).join()).toBe(kept);
});

/** The plain meaning of a wildcard. */
function globs([first, ...rest], name) {
  if (first === undefined) return name.length === 0;
  if (first === "*") return globs(rest, name) || (name.length > 0 && globs([first, ...rest], name.slice(1)));
  return name.length > 0 && (first === "?" || first === name[0]) && globs(rest, name.slice(1));
}

test("the last wildcard that matches decides", () => {
  const rule = fc.tuple(fc.boolean(), textOf([..."aA😀*?"], 5).filter(Boolean));
  return holds(
    [fc.array(rule, { maxLength: 4 }), textOf([..."aA😀"], 5).filter(Boolean), fc.boolean()],
    (rules, name, exact) => {
      const letters = (text) => [...(exact ? text : text.toLowerCase())];
      const expected = rules.findLast(([, pattern]) => globs(letters(pattern), letters(name)))?.[0] ?? false;
      const written = rules.map(([takes, pattern]) => `${takes ? "" : "!"}d.${pattern}`);
      expect(accepts(written, name, exact)).toBe(expected);
    },
  );
});

test("a quoted name matches itself and nothing longer", () =>
  holds([awkwardText.filter(Boolean), fc.constantFrom("`", '"')], (name, quote) => {
    const rules = [`d.${quote}${name.replaceAll(quote, quote + quote)}${quote}`];
    expect([name, `${name}x`, `x${name}`, `${name}\n`].map((one) => accepts(rules, one))).toEqual([
      true,
      false,
      false,
      false,
    ]);
  }));

test("any text is a rule or a usage error", () =>
  holds(
    [textOf([...'a.*?[]!^-\\/`"(){}+ @#é', "d."], 10)],
    (rule) => {
      expect([true, false, "UsageError"]).toContain(orRefused(() => accepts([rule], "a"), "UsageError"));
    },
    3000,
  ));

test("a pattern that would make a backtracking matcher hang is answered", () => {
  expect(accepts(["d./^(a+)+$/", `d.${"*a".repeat(30)}`], `${"a".repeat(63)}b`)).toBe(false);
});

test("any text is a condition or a usage error", () => {
  const words = [
    "id",
    "`v`",
    "1",
    "0.5",
    "'a'",
    "'",
    "NULL",
    "(",
    ")",
    ",",
    "=",
    "<",
    "+",
    "/",
    "-",
    "AND",
    "NOT",
    "IN",
    "IS",
    "LIKE",
    "LEFT(",
  ];
  const columns = [
    { name: "id", type: { name: "int" } },
    { name: "v", type: { name: "varchar" } },
  ];
  const table = { database: "d", name: "t", columns, primaryKey: [], indexes: [] };
  const log = { info() {}, warn() {} };
  return holds(
    [
      textOf(
        words.map((word) => `${word} `),
        7,
      ).filter(Boolean),
    ],
    async (condition) => {
      const eventFilters = [{ matcher: ["*.*"], "ignore-insert-value-expr": condition }];
      const outcome = await compileRules({ ...DEFAULT_RULES, eventFilters }, { log }).then(
        (rules) => rules.rowFilter(table)?.("insert", undefined, ["0", "a"]) ?? false,
        (error) => error.name,
      );
      expect([true, false, "UsageError"]).toContain(outcome);
    },
    3000,
  );
});

test("any text is DDL or is called unparsed", () => {
  const words = "TABLE t ( ) , ; a INT DEFAULT 'x' ' ` ADD DROP KEY PRIMARY RENAME TO AS /*! /* */ ENUM(".split(" ");
  return holds(
    [
      fc.constantFrom("CREATE TABLE t ", "ALTER TABLE t ", "RENAME ", "DROP "),
      textOf(
        words.map((word) => `${word} `),
        8,
      ),
    ],
    async (start, rest) => {
      const statements = await Array.fromAsync(parseScript(start + rest, "d"));
      expect(statements[0].kind).toMatch(/^(?:create|alter|drop|rename|unparsed)/);
    },
    200,
  );
});
