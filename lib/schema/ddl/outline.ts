/**
 * The parser library knows MySQL 8's grammar, with gaps, and nothing of TiDB's or MariaDB's. So it is given an outline
 * of the statement: one word for each token, in which names, values and expressions are placeholders, and what it
 * would not know is replaced by something of the same grammatical role. Meaning is then read from the real tokens.
 */
import { afterGroup, type Token } from "../sql-tokens.ts";
import type { Span } from "./statement.ts";

type StandIn = readonly [pattern: string, replacement: string];

const NAME = String.raw`(?:\w+|'s')`;
const OPTION = "MAX_ROWS 1";
const ATTRIBUTE = "VISIBLE";
const IF_EXISTS = "IF (?:NOT )?EXISTS";
const BETWEEN_CLAUSES = String.raw`(?<=^ALTER (?:\w+ )?TABLE ${NAME}(?: \. ${NAME})? |, )`;

/** What only TiDB takes. */
const TIDB: readonly StandIn[] = [
  [String.raw`(?:SHARD_ROW_ID_BITS|PRE_SPLIT_REGIONS|AUTO_ID_CACHE|(?:FORCE )?AUTO_RANDOM_BASE)(?: =)? \d+`, OPTION],
  [String.raw`TTL(?: =)? ${NAME} \+ INTERVAL \S+ \w+|TTL_(?:ENABLE|JOB_INTERVAL)(?: =)? 's'|REMOVE TTL`, OPTION],
  [`(?:DEFAULT )?PLACEMENT POLICY(?: =| SET)? ${NAME}`, "ENCRYPTION 's'"],
  [String.raw`SET TIFLASH REPLICA \d+(?: LOCATION LABELS 's'(?: , 's')*)?`, "ENCRYPTION 's'"],
  [`${BETWEEN_CLAUSES}(?:(?:NO)?CACHE$|ATTRIBUTES(?: =)? (?:'s'|DEFAULT))`, OPTION],
  [String.raw`(?<=(?:BIGINT|UNSIGNED|NULL|KEY|CLUSTERED|'s'|\)) )AUTO_RANDOM(?: \( \d+(?: , \d+)? \))?`, ATTRIBUTE],
  [String.raw`(?<=(?:\)|PRIMARY KEY|UNIQUE(?: KEY)?|BTREE|'s') )(?:(?:NON)?CLUSTERED|GLOBAL|LOCAL)(?! \()`, ATTRIBUTE],
];

const STAND_INS: readonly StandIn[] = [
  ...TIDB,
  ["^(?:RECOVER|FLASHBACK)(?= TABLE .* TO )", "RENAME"],
  ["^(?:RECOVER|FLASHBACK)(?= TABLE )", "TRUNCATE"],
  ["(?<=^(?:DROP|RENAME) )TABLES", "TABLE"],
  ["(?<=^ALTER )(?:ONLINE|IGNORE)|(?<=^CREATE )OR REPLACE(?= TABLE)", ""],
  [`(?<=(?:ADD|COLUMN|INDEX|KEY|CONSTRAINT|CHANGE|MODIFY|DROP|^ALTER TABLE|^RENAME TABLE) )${IF_EXISTS}`, ""],
  [
    String.raw`(?<=^(?:CREATE|ALTER) (?:\S+ ){0,5})DEFINER = .{1,40}?(?= SQL SECURITY| VIEW )`,
    "DEFINER = CURRENT_USER",
  ],
  ["VECTOR(?= INDEX)", "SPATIAL"],
  ["USING (?:HNSW|RTREE)|(?<=\\) )TYPE (?:BTREE|HASH)", "USING HASH"],
  [String.raw`PRIMARY KEY (?!USING )${NAME}(?= \( | USING)`, "PRIMARY KEY"],
  // TIME is both a name and a type with an optional size.
  ["VECTOR|UUID|INET[46]", "TIME"],
  [String.raw`(?<!, |\( )(?:SRID \d+|NOT SECONDARY)`, ATTRIBUTE],
  [String.raw`(?<=\) )PERSISTENT`, "STORED"],
  ["(?:SECONDARY_)?ENGINE_ATTRIBUTE(?: =)? 's'", "COMMENT 's'"],
  [String.raw`(?:SECONDARY_ENGINE|AUTOEXTEND_SIZE|ENGINE|ROW_FORMAT) = \S+`, OPTION],
  [String.raw`(?<=(?:CHAR|TEXT|\)) )(?:ASCII|UNICODE|BYTE)`, "CHARSET x"],
  [
    String.raw`DEFAULT(?: [+-])*(?: (?:x|DATE|TIME|TIMESTAMP)(?= 's'| \d))?(?: (?:'s'|[\d.]+|TRUE|FALSE))+`,
    "DEFAULT 0",
  ],
  [String.raw`DEFAULT (?:\w+ \( (?:\d+ )?\)|CURRENT_\w+|LOCALTIME|LOCALTIMESTAMP|\( 1 \))`, "DEFAULT 0"],
  [String.raw`ON UPDATE (?:CURRENT_TIMESTAMP|LOCALTIMESTAMP|LOCALTIME|NOW)(?: \( (?:\d+ )?\))?`, ATTRIBUTE],
];
const STAND_IN = new RegExp(`(?<!\\S)(?:${STAND_INS.map(([pattern]) => `(${pattern})`).join("|")})(?!\\S)`, "g");

/** A parenthesis after one of these opens an expression. */
const BEFORE_EXPRESSION = new Set(["AS", "CHECK", "DEFAULT", "(", ","]);

export function outline(tokens: readonly Token[]): string[] {
  const words = placeholders(tokens);
  for (const { from, to, rule } of matches(words)) {
    words.fill("", from, to)[from] = STAND_INS[rule]?.[1] ?? "";
  }
  return words;
}

/** Where the statement says something that only TiDB takes. */
export function tidbSpans(tokens: readonly Token[]): Span[] {
  return matches(placeholders(tokens)).filter(({ rule }) => rule < TIDB.length);
}

function placeholders(tokens: readonly Token[]): string[] {
  const words = tokens.map(placeholder);
  for (let at = 1; at < words.length; at++) {
    if (words[at] !== "(" || !BEFORE_EXPRESSION.has(words[at - 1] as string)) continue;
    const end = afterGroup(tokens, at) - 1;
    if (end > at + 1) words.fill("", at + 1, end)[at + 1] = "1";
    at = end;
  }
  return words;
}

function placeholder({ kind, key, text }: Token, at: number, tokens: readonly Token[]): string {
  if (kind === "string") return "'s'";
  if (kind === "bytes") return "0";
  if (kind === "number") return /^\d+$/.test(text) ? text : "1.5";
  if (kind === "symbol") return /^[(),.=+@-]$/.test(key) ? key : "*";
  const isQualified = tokens[at - 1]?.key === "." || tokens[at + 1]?.key === ".";
  return isQualified || !/^[A-Z]\w*$/.test(key) ? "x" : key;
}

function matches(words: readonly string[]): (Span & { rule: number })[] {
  const places = new Map<number, number>();
  let text = "";
  for (const [at, word] of words.entries()) {
    if (word === "") continue;
    places.set(text.length, at);
    text += `${word} `;
  }
  return [...text.trimEnd().matchAll(STAND_IN)].map((match) => ({
    from: places.get(match.index) as number,
    to: places.get(match.index + match[0].length + 1) ?? words.length,
    rule: match.slice(1).findIndex((group) => group !== undefined),
  }));
}
