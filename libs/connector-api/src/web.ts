// The package's entry `millrace/connector/web`: what a connector for a web service needs. It loads the HTTP client, so
// import it when a session opens.
export { type Access, HttpClient, type Service, type WebRequest } from '#kits/http/http-client';
export { instantOf, millisecondsAt } from '#kits/http/instants';
export { requestToken, type TokenRequest } from '#kits/http/oauth';
export { type Refusal, RefusedRequest } from '#kits/http/replies';
export type { Reply } from '#kits/http/send';
export { requireReachable } from '#kits/files/file-roots';

// Reading JSON of any size, with every digit kept
export { type FileRecord as JsonRecord, recordOf, recordOrBadLine, textOf } from '#kits/records/json-record';
export { JsonSplitter } from '#kits/records/json-splitter';
