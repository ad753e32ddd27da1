/** Time, randomness and logging are passed in, so that a simulation can replay a run exactly. */
export interface Runtime {
  nowMs(): number;
  sleep(ms: number): Promise<void>;
  /** A token that no other writer will ever draw; safe in object keys. */
  uniqueId(): string;
  log: Log;
}

/** Messages and details never carry row values or secrets. */
export interface Log {
  info(message: string, details?: Record<string, unknown>): void;
  warn(message: string, details?: Record<string, unknown>): void;
}

/** Gives a way to warn that leaves out any message which it has already told. */
export function warningOnce(log: Log): (message: string) => void {
  const told = new Set<string>();
  return (message) => {
    if (!told.has(message)) log.warn(message);
    told.add(message);
  };
}
