/** For calls to the file system whose failure, with one of the given codes, is an answer. */

export function succeeds(codes: readonly string[], action: () => unknown): boolean {
  return unless(codes, () => [action()]) !== undefined;
}

export function unless<T>(codes: readonly string[], action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    return expect(error, codes);
  }
}

export function expect(error: unknown, codes: readonly string[]): undefined {
  if (!codes.includes(codeOf(error))) throw error;
}

export function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? "";
}
