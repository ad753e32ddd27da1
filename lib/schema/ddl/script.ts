import { type Token, tokenize } from "../sql-tokens.ts";

export interface ScriptStatement {
  /** As written, with the comments before it but without its delimiter. */
  readonly sql: string;
  readonly tokens: readonly Token[];
  readonly line: number;
  readonly delimiter: string;
}

/** Cuts a script into statements as the `mysql` client does. Keeps at most `maxTokens` of each. */
export function* splitScript(script: string, maxTokens: number): Generator<ScriptStatement> {
  let delimiter = ";";
  let [line, counted] = [1, 0];
  for (let start = 0; start < script.length; ) {
    const rest = script.slice(start);
    const tokens: Token[] = [];
    let end = rest.length;
    for (const token of tokenize(rest)) {
      // A delimiter such as `$$` can be the end of a word.
      const offset = token.kind === "word" ? Math.max(token.text.indexOf(delimiter), 0) : 0;
      if (rest.startsWith(delimiter, token.start + offset)) {
        end = token.start + offset;
        break;
      }
      if (tokens.length < maxTokens) tokens.push(token);
      if (tokens[0]?.key === "DELIMITER") break;
    }

    const [first] = tokens;
    if (first?.key === "DELIMITER") {
      const [command, chosen] = /^\w+[ \t]*(\S*)/.exec(rest.slice(first.start)) as RegExpExecArray;
      delimiter = chosen || delimiter;
      start += first.start + command.length;
      continue;
    }
    if (first) {
      for (; counted < start + first.start; counted++) if (script[counted] === "\n") line++;
      yield { sql: rest.slice(0, end).trim(), tokens, line, delimiter };
    }
    start += end + delimiter.length;
  }
}
