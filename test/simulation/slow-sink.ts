/** In some histories each write to the sink takes time, and an invocation has too little for a large round. */
import { Fault } from "./faults.ts";

const WRITE_MS = 400;
const DEADLINE_MS = 16_000;
/** An invocation that keeps its place gets at least this many new writes done before its deadline. */
const WRITES_IN_A_CALL = 5;

export const QUICK_SINK = { wrap: (watched) => watched, mayGoOn: () => true, extraCalls: () => 0 };

/** `pass` moves the clock. An invocation that does not give way is killed at its deadline. */
export function slowSink(pass, { givesWay }) {
  const written = new Set();

  function spend(invocation, what) {
    invocation.spentMs = (invocation.spentMs ?? 0) + WRITE_MS;
    invocation.dead ||= invocation.spentMs > DEADLINE_MS;
    if (invocation.dead) throw new Fault();
    pass(WRITE_MS);
    written.add(what);
  }

  return {
    wrap: ({ store, broker }, current) => ({
      store: store && {
        ...store,
        async create(key, body) {
          spend(current(), key);
          return store.create(key, body);
        },
      },
      broker: () => ({
        ...broker(current),
        async send(messages) {
          for (const message of messages) {
            spend(current(), String(message.value));
            await broker(current).send([message]);
          }
        },
      }),
    }),
    mayGoOn: ({ spentMs = 0 }) => !givesWay || spentMs < DEADLINE_MS / 2,
    /** Only new writes earn more calls, so a round that starts again at each deadline never drains. */
    extraCalls: () => written.size / WRITES_IN_A_CALL,
  };
}
