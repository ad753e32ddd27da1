/**
 * The only module that touches dt-sql-parser, whose files Node cannot import as they are.
 * scripts/build-parser.mjs bundles it, and `#mysql-parser` names the bundle.
 */
import { BailErrorStrategy, CharStreams, CommonTokenStream, ParserRuleContext, PredictionMode, Token } from "antlr4ng";
import { MySqlLexer } from "dt-sql-parser/dist/lib/mysql/MySqlLexer.js";
import { MySqlParser } from "dt-sql-parser/dist/lib/mysql/MySqlParser.js";

/** One rule of the grammar, matched by the words from `from` up to `to`. */
export interface Branch {
  readonly rule: string;
  readonly from: number;
  readonly to: number;
  readonly children: readonly Branch[];
}

/** Parses one DDL statement, or says at which word it could not go on. An empty word counts as part of the one before it. */
export function parseWords(words: readonly string[]): Branch | { readonly stuckAt: number } {
  const lexer = new MySqlLexer(CharStreams.fromString(words.join("\n")));
  const stream = new CommonTokenStream(lexer);
  const parser = new MySqlParser(stream);
  lexer.removeErrorListeners();
  parser.removeErrorListeners();
  let stuck: Token | null = null;
  parser.errorHandler = new BailErrorStrategy();
  parser.errorHandler.reportError = (_, { offendingToken }) => {
    stuck = offendingToken;
  };
  parser.interpreter.predictionMode = PredictionMode.SLL;

  const branchOf = (context: ParserRuleContext): Branch => {
    let to = context.stop?.line ?? 0;
    while (words[to] === "") to++;
    return {
      rule: parser.ruleNames[context.ruleIndex] as string,
      from: (context.start as Token).line - 1,
      to,
      children: (context.children ?? []).filter((child) => child instanceof ParserRuleContext).map(branchOf),
    };
  };
  try {
    const statement = parser.ddlStatement();
    if (stream.LA(1) === Token.EOF) return branchOf(statement).children[0] as Branch;
  } catch {
    // Where it gave up has been noted.
  }
  return { stuckAt: ((stuck ?? stream.LT(1))?.line ?? 0) - 1 };
}
