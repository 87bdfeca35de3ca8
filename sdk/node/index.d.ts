export type ErrorCode =
  | "body_not_raw"
  | "invalid_secret"
  | "invalid_key"
  | "invalid_option"
  | "body_too_large"
  | "missing_header"
  | "repeated_header"
  | "invalid_timestamp"
  | "stale_timestamp"
  | "future_timestamp"
  | "malformed_signature"
  | "bad_signature"
  | "unknown_key"
  | "revoked_key"
  | "keys_unavailable"
  | "key_outside_window"
  | "invalid_json"
  | "wrong_endpoint"
  | "incomplete_snapshot"
  | "malformed_snapshot"
  | "unsupported_algorithm"
  | "bad_snapshot_signature"
  | "replay"
  | "replay_store_failed";

/** Why something was refused. The message holds no secret and is safe to log. */
export class VerificationError extends Error {
  constructor(code: ErrorCode, message: string, options?: { cause?: unknown });
  readonly code: ErrorCode;
  /** The HTTP status to answer with. 500 means that the mistake is the caller's. */
  readonly status: number;
}

export type Format = "void" | "quorvyn" | "standard";

/** Bytes exactly as they arrived. A string is taken as UTF-8. */
export type RawBytes = Uint8Array | ArrayBuffer | string;

export type HeaderValue = string | readonly string[] | undefined;

/** `request.headers` of node:http, Express or fetch, a Map, or a list of pairs. */
export type RequestHeaders = Record<string, HeaderValue> | Iterable<readonly [string, HeaderValue]>;

/** A key set, or pinned keys (SPKI in base64, or raw in base64url), listed or comma-separated. */
export type Keys = KeySet | string | readonly string[];

export interface WebhookOptions {
  headers: RequestHeaders;
  body: RawBytes;
  /** The endpoint's secret, or several while it changes. Given, the HMAC is required. */
  secret?: string | readonly string[];
  /** Given, a quorvyn request needs its Ed25519 header, and any snapshot is verified. */
  keys?: Keys;
  /** The only format to accept. With keys the default is void, and without them the headers decide between void and quorvyn. */
  format?: Format;
  /** The only endpoint id to accept. Required if there is no secret. */
  webhookId?: string;
  /** By default, one MemoryReplayStore for the process. */
  replayStore?: ReplayStore;
  /** 16 MiB by default. */
  maxBodyBytes?: number;
  /** Gives the time in Unix seconds. */
  now?: () => number;
}

export interface SnapshotSignature {
  alg: string;
  keyId: string;
  sig: string;
}

/** Both snapshot members are set, or neither. The verified bytes are in the Webhook's `snapshot`. */
export interface EventDocument {
  snapshotBytes: string | null;
  snapshotSignature: SnapshotSignature | null;
  [member: string]: unknown;
}

/** What voidkeys sends, for `event as WebhookEvent`. Verifying proves the sender, not the shape. */
export interface WebhookEvent {
  /** The same on every retry. */
  id: string;
  type: string;
  /** RFC 3339. */
  occurredAt: string;
  /** The endpoint to which the event was sent. */
  webhookId: string;
  /** At an ordered endpoint. It is higher for an event that was published later. */
  webhookSequence?: number;
  tenantId?: string | null;
  hubId?: string | null;
  document?: EventDocument | null;
  data?: unknown;
  [member: string]: unknown;
}

/** A hint only, since a producer can publish the same types with any data. */
export interface KeyAnnouncement extends WebhookEvent {
  type: "voidkeys.key.published" | "voidkeys.key.revoked";
  data: { keyId: string };
}

/** A hint only, since a producer can publish the same type with any data. */
export interface PauseAnnouncement extends WebhookEvent {
  type: "voidkeys.endpoint.paused";
  data: { endpointId: string };
}

export interface Webhook {
  /** The parsed body, which WebhookEvent describes. */
  event: Record<string, unknown>;
  format: Format;
  /** When this attempt was signed, in Unix seconds. */
  timestamp: number;
  /** The verified bytes, or null if no snapshot is attached or no keys were given. */
  snapshot: Uint8Array | null;
}

/** Verifies a delivery, once, and never under a revoked key. Rejects with a VerificationError. */
export function verifyWebhook(options: WebhookOptions): Promise<Webhook>;

export interface SnapshotOptions {
  /** The snapshot itself, not its base64. */
  bytes: RawBytes;
  signature: SnapshotSignature;
  keys: Keys;
  /** A saved receipt. It is read only if the key is revoked, and spares a fetch if its entry is among those kept. */
  receipt?: RawBytes | null;
}

/**
 * Verifies a snapshot of any age. A revoked key verifies it only if the key list keeps a tree of the
 * sender's ledger, and a receipt proves that the signature is recorded in that tree. A key set that has
 * a URL fetches the receipt. Rejects with a VerificationError.
 */
export function verifySnapshot(options: SnapshotOptions): Promise<void>;

/** The part of a Response that a key set or a client reads. */
export interface FetchResponse {
  status: number;
  redirected?: boolean;
  headers: { get(name: string): string | null };
  /** A web stream or a Node stream. */
  body: object | null;
}

/** A Uint8Array over an ArrayBuffer, spelled so that TypeScript before 5.7 reads it too. */
type Body = ReturnType<Uint8Array["slice"]>;

/** The global fetch, or a function like it. */
export type Fetch = (
  url: string,
  init: { method?: string; headers: Record<string, string>; body?: Body; redirect: "manual"; signal: AbortSignal },
) => Promise<FetchResponse>;

export interface KeySetOptions {
  /**
   * Fetches the list and receipts, for a proxy, roots or a client certificate of your own. By default
   * HTTPS_PROXY, HTTP_PROXY and NO_PROXY are obeyed, and without a proxy the global fetch is used.
   */
  fetch?: Fetch;
  /** How long past its expiry a list is used while fetches fail. 24 hours by default. */
  maxStaleSeconds?: number;
  /** The limit for one whole fetch, of the list or of a receipt. 5 by default. */
  timeoutSeconds?: number;
  /** Permits http:// to a host other than loopback. */
  allowHttp?: boolean;
  /** Gives the time in Unix seconds. */
  now?: () => number;
}

/** Follows a key list through rotations. Make one and share it: it is the cache. */
export class KeySet {
  constructor(url: string | URL, options?: KeySetOptions);
  /** A set that holds a saved key list, as JSON or parsed, and never fetches. */
  static fromList(list: RawBytes | object): KeySet;
  /** Where the list comes from, or null for a saved one. */
  readonly url: string | null;
  /**
   * Fetches the list now, and five more times over the next 90 seconds, since replicas and shared caches
   * lag. Call it for a `voidkeys.key.revoked` event. However often it is called, it fetches at most once a
   * second, and the later fetches keep no process alive.
   *
   * It resolves after a fetch that began after the call: to false if that failed, or if the list is a saved one.
   */
  refresh(): Promise<boolean>;
}

export interface ReplayStore {
  /** Atomically keeps an id until a time in Unix seconds, and answers true if it was new. */
  add(id: string, expiresAt: number): boolean | Promise<boolean>;
}

/**
 * Remembers up to `capacity` ids (100,000). When full it drops those that expire first, and from
 * then on refuses any id that expires no later, so being full never lets a replay in.
 */
export class MemoryReplayStore implements ReplayStore {
  constructor(options?: { capacity?: number });
  add(id: string, expiresAt: number): boolean;
  /** How many ids are held. */
  readonly size: number;
}

export interface ClientOptions {
  /** A token, or a function that is asked for one before each attempt. Only `receipt` works without. */
  token?: string | (() => string | Promise<string>);
  /** In place of `token`, the id of a token that trusts a workload's identity. It needs `jwt`. */
  tokenId?: string;
  /** Gives a current JWT, which the client exchanges for an access token. It is asked again only to renew that. */
  jwt?: () => string | Promise<string>;
  /** "void" by default. */
  project?: string;
  /** The limit for one attempt. 30 by default. */
  timeoutSeconds?: number;
  /** How many times a request may be sent. 5 by default. */
  attempts?: number;
  /** Permits http:// to a host other than loopback. */
  allowHttp?: boolean;
  /** Makes the requests, as for a key set. By default the proxy variables are obeyed. */
  fetch?: Fetch;
}

export interface CallOptions {
  /** Ends the call, retries included, which then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface ReceiptOptions extends CallOptions {
  /** Asks for the tree of this many entries, instead of the latest. */
  size?: number;
  /** Asks for a tree that the witness of this name cosigned. */
  witness?: string;
}

/** A signature, and the receipt which proves that the ledger holds it. */
export interface Recorded {
  signature: SnapshotSignature;
  receipt: string;
}

export interface NewEvent {
  type: string;
  /** Random by default. With an id of your own, the event is stored once even if your program runs twice. */
  id?: string | null;
  occurredAt?: string | null;
  tenantId?: string | readonly string[] | null;
  hubId?: string | null;
  /** An ordered endpoint gets the events that share this in turn. By default `document.id`. */
  orderKey?: string | null;
  /** `snapshotBytes` is the snapshot as bytes, or a string of its base64. */
  document?: { snapshotBytes?: Uint8Array | ArrayBuffer | string | null; [member: string]: unknown } | null;
  [member: string]: unknown;
}

export interface Published {
  id: string;
  /** How many the last attempt made. */
  deliveries: number;
  /** The service had the event already, perhaps from an attempt whose reply was lost. */
  duplicate: boolean;
  /** Why there were no deliveries. */
  reason: string | null;
  /** The tenants that this call added to an event which the service had already. */
  addedTenantIds: string[];
  /** Those of the event's list of tenants, or of the added ones, that got no delivery. */
  unmatchedTenantIds: string[];
  /** The signature of the event's snapshot, or null if it has none. */
  snapshotSignature: SnapshotSignature | null;
}

/** Has the service at a URL sign snapshots and publish events. Calls retry, and then reject with a ClientError. */
export class Client {
  constructor(url: string | URL, options?: ClientOptions);
  /** Signs a snapshot's exact bytes. */
  sign(snapshot: RawBytes, options?: CallOptions): Promise<SnapshotSignature>;
  /** Signs a snapshot, and also gives the receipt which proves that the ledger holds the signature. */
  signWithReceipt(snapshot: RawBytes, options?: CallOptions): Promise<Recorded>;
  /** Signs all of the snapshots or none, in one request. The signatures are in the same order. */
  signBatch(snapshots: readonly RawBytes[], options?: CallOptions): Promise<SnapshotSignature[]>;
  signBatchWithReceipts(snapshots: readonly RawBytes[], options?: CallOptions): Promise<Recorded[]>;
  /** Fetches a receipt. The code is `not_recorded` if the ledger has no entry for the signature. */
  receipt(signature: SnapshotSignature, options?: ReceiptOptions): Promise<string>;
  /** Publishes an event once, however many attempts that takes. */
  publish(event: NewEvent, options?: CallOptions): Promise<Published>;
}

/** Why a client's call failed, after any retries. The message holds no secret and is safe to log. */
export class ClientError extends Error {
  constructor(code: string, message: string, options?: { status?: number; cause?: unknown });
  /** That of the service's problem, or the client's own: `invalid_option`, `unreachable`, `timeout` or `bad_reply`. */
  readonly code: string;
  /** The reply's, if one came. */
  readonly status: number | null;
  readonly retryAfterSeconds: number | null;
  /** From `publish`, the id under which the event may have been stored, and can safely be published again. */
  readonly eventId: string | null;
}
