/** The one SQL lexer, for DDL, types and filters' conditions. It has MySQL's quoting, comments, and the comments whose content is executed. */

export interface Token {
  /** A `name` is in backticks. `bytes` is a hexadecimal or bit literal. */
  readonly kind: "word" | "name" | "string" | "number" | "bytes" | "symbol";
  /** As written. */
  readonly text: string;
  /** A word in upper case, or a symbol; `""` for the rest, so that nothing quoted passes for a keyword. */
  readonly key: string;
  readonly start: number;
  /** The white space before it. */
  readonly gap: string;
  /** How the executable comment around it opens, such as `/*!50100`, MariaDB's `/*M!` or TiDB's `/*T![ttl]`. */
  readonly guard?: string;
}

const WORD_CHARACTER = String.raw`[\w$\u0080-\ufefe\uff00-\uffff]`;
const TOKEN = new RegExp(
  [
    String.raw`(?<space>[ \t-\r\ufeff]+)`,
    // No server runs what is meant for version 9.99.99.
    String.raw`(?<guard>/\*(?!M?!99999)(?:M?!\d*|T!(?:\[[\w,]*\])?))`,
    String.raw`(?<comment>/\*[^]*?(?:\*/|$)|(?:#|--(?=\s|$))[^\n]*)`,
    String.raw`(?<bytes>x'[\da-f]*'|b'[01]*'|(?:0x[\da-f]+|0b[01]+)(?!${WORD_CHARACTER}))`,
    String.raw`(?<string>n?'[^'\\]*(?:(?:\\[^]|'')[^'\\]*)*'|"[^"\\]*(?:(?:\\[^]|"")[^"\\]*)*")`,
    "(?<name>`[^`]*(?:``[^`]*)*`)",
    String.raw`(?<number>(?<!(?:${WORD_CHARACTER}|\x60)\.)(?:\d+(?:\.\d*)?|(?<!${WORD_CHARACTER}|\x60)\.\d+)(?:e[+-]?\d+)?(?!${WORD_CHARACTER}))`,
    `(?<word>${WORD_CHARACTER}+)`,
    // A quote that is never closed takes the rest with it.
    String.raw`(?<symbol>\*/|<=>|[<>!]=|<>|&&|\|\||['"\x60][^]*|[^])`,
  ].join("|"),
  "iy",
);
const KINDS = ["word", "symbol", "name", "string", "number", "bytes"] as const;
const ESCAPES: Record<string, string> = {
  0: "\0",
  b: "\b",
  n: "\n",
  r: "\r",
  t: "\t",
  Z: "\x1a",
  "%": "\\%",
  _: "\\_",
};
const ESCAPED: Record<string, string> = { "\0": "\\0", "\n": "\\n", "\r": "\\r", "\\": "\\\\", "'": "''" };

/** Comments are left out. */
export function* tokenize(sql: string): Generator<Token> {
  let guard: string | undefined;
  let gap = "";
  for (let start = 0, text = ""; start < sql.length; start += text.length) {
    TOKEN.lastIndex = start;
    const match = TOKEN.exec(sql) as RegExpExecArray;
    const groups = match.groups as Record<string, string | undefined>;
    const closesGuard = guard !== undefined && match[0] === "*/";
    text = match[0] === "*/" && !closesGuard ? "*" : match[0];
    const kind = KINDS.find((candidate) => groups[candidate] !== undefined);
    if (kind && !closesGuard) {
      const key = kind === "word" || kind === "symbol" ? text.toUpperCase() : "";
      yield { kind, text, key, start, gap, guard };
      gap = "";
    } else {
      gap = groups.space ?? (gap || " ");
      guard = closesGuard ? undefined : (groups.guard ?? guard);
    }
  }
}

/** What a name or a string stands for. */
export function unquoted({ kind, text }: Token): string {
  if (kind === "name") return text.slice(1, -1).replaceAll("``", "`");
  if (kind !== "string") return text;
  const quote = text.slice(-1);
  const escapes = quote === "'" ? /\\([\s\S])|''/g : /\\([\s\S])|""/g;
  return text
    .slice(text.indexOf(quote) + 1, -1)
    .replace(escapes, (_, escaped?: string) => (escaped === undefined ? quote : (ESCAPES[escaped] ?? escaped)));
}

export function quoteString(text: string): string {
  return `'${text.replace(/[\0\n\r\\']/g, (character) => ESCAPED[character] as string)}'`;
}

/** The SQL that the tokens came from, less its plain comments. */
export function sqlOf(tokens: readonly Token[]): string {
  const pieces = tokens.map(({ text, gap, guard }, at) => {
    const opening = guard && guard !== tokens[at - 1]?.guard ? `${guard} ` : "";
    const closing = guard && guard !== tokens[at + 1]?.guard ? " */" : "";
    return (at === 0 ? "" : gap) + opening + text + closing;
  });
  return pieces.join("");
}

export function withoutComments(sql: string): string {
  return sqlOf([...tokenize(sql)]);
}

/** The place after the parenthesis that closes the one at `open`, or the end if none does. */
export function afterGroup(tokens: readonly Token[], open: number): number {
  let depth = 0;
  for (let at = open; at < tokens.length; at++) {
    const key = tokens[at]?.key;
    if (key === "(") depth++;
    else if (key === ")" && --depth === 0) return at + 1;
  }
  return tokens.length;
}
