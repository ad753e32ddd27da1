import { UsageError } from "../base/errors.ts";

export function refuse(problem: string): never {
  throw new UsageError(problem);
}

/** Says which file or setting a refusal from `read` is about. */
export function within<T>(place: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof UsageError ? new UsageError(error.message.replace(/^/gm, () => `${place}: `)) : error;
  }
}
