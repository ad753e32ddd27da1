/** One name pattern of TiDB's table-filter grammar: a wildcard, a quoted literal or a regular expression. */
import { RE2JS } from "re2js";
import { refuse } from "../config/refuse.ts";

export interface Pattern {
  /** How many characters of the text it took. */
  readonly length: number;
  /** It is a lone `*`. */
  readonly matchesAll: boolean;
  matches(name: string): boolean;
}

const QUOTED = /^"((?:""|[^"])+)"|^`((?:``|[^`])+)`/;
const REGEX = /^\/((?:\\.|[^\\/])+)\//s;
const WILDCARD_PART =
  /(?<bare>[\w$\u{80}-\u{10ffff}]+)|\\(?<escaped>[^A-Za-z0-9])|\[(?<not>!?)(?<members>(?:\\[^A-Za-z0-9]|[^\\\]])+)\]|\*+|\?/uy;

/** Reads the pattern that `text` starts with. A wildcard ends at the first bare dot. */
export function readPattern(text: string, caseSensitive: boolean): Pattern {
  const flags = caseSensitive ? 0 : RE2JS.CASE_INSENSITIVE;
  const first = text[0];
  if (first === "/") {
    const [all, source] = REGEX.exec(text) ?? refuse("the regular expression is empty or lacks its closing /");
    return { length: all.length, matchesAll: false, matches: regexMatcher(source as string, flags) };
  }
  if (first === '"' || first === "`") {
    const [all] = QUOTED.exec(text) ?? refuse(`the quoted name is empty or lacks its closing ${first}`);
    const name = all.slice(1, -1).replaceAll(first + first, first);
    return { length: all.length, matchesAll: false, matches: regexMatcher(`^${RE2JS.quote(name)}$`, flags) };
  }
  const { length, source } = translateWildcard(text);
  if (source === ".*") return { length, matchesAll: true, matches: () => true };
  return { length, matchesAll: false, matches: regexMatcher(`^${source}$`, flags | RE2JS.DOTALL) };
}

/** Go's syntax and linear time, whatever the expression. Not anchored. */
export function regexMatcher(source: string, flags = 0): (text: string) => boolean {
  try {
    const regex = RE2JS.compile(source, flags);
    return (text) => regex.test(text);
  } catch (error) {
    return refuse((error as Error).message);
  }
}

function translateWildcard(text: string): { length: number; source: string } {
  let source = "";
  let length = 0;
  while (length < text.length && text[length] !== ".") {
    WILDCARD_PART.lastIndex = length;
    const part = WILDCARD_PART.exec(text) ?? refuse(explainStray(text.charAt(length)));
    const { bare, escaped, not, members } = part.groups ?? {};
    if (members) source += `[${not && "^"}${members.replace(/\\(.)|[[^]/gsu, classMember)}]`;
    else if (bare ?? escaped) source += RE2JS.quote((bare ?? escaped) as string);
    else source += part[0] === "?" ? "." : ".*";
    length += part[0].length;
  }
  if (length === 0) refuse("a name or * is missing");
  return { length, source };
}

function classMember(all: string, escaped: string | undefined): string {
  return `\\x{${(escaped ?? all).codePointAt(0)?.toString(16)}}`;
}

function explainStray(character: string): string {
  if (character === "\\") return "a backslash must be followed by a character other than a letter or digit";
  if (character === "[") return "a [...] class is empty or lacks its closing ]";
  return `${JSON.stringify(character)} needs a backslash before it, or backticks around the whole name`;
}
