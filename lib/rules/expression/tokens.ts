import { refuse } from "../../config/refuse.ts";

export interface Token {
  readonly kind: "number" | "text" | "column" | "symbol";
  readonly text: string;
  /** For a symbol or an unquoted name: its one lower-case spelling. */
  readonly word?: string;
  readonly offset: number;
}

const MAX_LENGTH = 1 << 18;
const TOKEN = new RegExp(
  [
    /\s+/,
    /(?<number>(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?)(?![\w$.])/,
    /(?<text>'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*")/,
    /`(?<quoted>(?:[^`]|``)+)`/,
    /(?<name>[a-z_$\u0080-\uffff][\w$\u0080-\uffff]*)/,
    /(?<symbol><=>|<=|>=|<>|!=|&&|\|\||[-+*/%=<>!(),])/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "isy",
);
const SYNONYMS = new Map(Object.entries({ "<>": "!=", "&&": "and", "||": "or", "%": "mod", rlike: "regexp" }));
/** `\%` and `\_` keep their backslash, for LIKE. */
const ESCAPES = new Map(
  Object.entries({ 0: "\0", b: "\b", n: "\n", r: "\r", t: "\t", Z: "\x1a", "%": "\\%", _: "\\_" }),
);

export function tokenize(source: string): Token[] {
  if (source.length > MAX_LENGTH) refuse(`it is longer than ${MAX_LENGTH} characters`);
  const tokens: Token[] = [];
  for (let offset = 0; offset < source.length; offset = TOKEN.lastIndex) {
    TOKEN.lastIndex = offset;
    const match = TOKEN.exec(source) ?? refuse(`cannot read what starts at character ${offset + 1}`);
    const { number, text, quoted, name, symbol } = match.groups ?? {};
    const word = (name ?? symbol)?.toLowerCase();
    if (number) tokens.push({ kind: "number", text: number, offset });
    else if (text) tokens.push({ kind: "text", text: unquote(text), offset });
    else if (quoted) tokens.push({ kind: "column", text: quoted.replaceAll("``", "`"), offset });
    else if (word)
      tokens.push({ kind: name ? "column" : "symbol", text: match[0], word: SYNONYMS.get(word) ?? word, offset });
  }
  return tokens;
}

function unquote(literal: string): string {
  const quote = literal.charAt(0);
  return literal
    .slice(1, -1)
    .replace(new RegExp(`\\\\(.)|${quote}${quote}`, "gs"), (_, escaped = quote) => ESCAPES.get(escaped) ?? escaped);
}
