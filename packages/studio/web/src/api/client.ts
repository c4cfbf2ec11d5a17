import createClient from "openapi-fetch";
import type { components, paths } from "./schema";

/** The API's types, by name: `Schemas["Project"]`. */
export type Schemas = components["schemas"];

export const api = createClient<paths>();

export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    readonly issues: Schemas["Issue"][] = [],
  ) {
    super(message);
  }
}

/** The body of a response, or an `ApiError`: `await unwrap(api.GET("/api/projects"))`. */
export async function unwrap<T>(request: Promise<{ data?: T; error?: unknown; response: Response }>): Promise<T> {
  const { data, error, response } = await request.catch((cause: unknown) => {
    if (cause instanceof TypeError) throw new ApiError(0, "offline", "The server is not answering. Is it running?");
    throw cause;
  });
  if (response.ok) return data as T;
  // A proxy in front of the server may answer in its own format.
  const problem = (error as Partial<Schemas["ErrorBody"]> | undefined)?.error;
  // A blueprint's own message is a compiler's listing, with places in a file that the user may never have seen.
  const listed = problem?.issues?.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join("\n");
  const message = listed || problem?.message || `The server answered ${response.status}.`;
  throw new ApiError(response.status, problem?.code ?? "http", message, problem?.issues);
}
