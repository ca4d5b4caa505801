import { generateKeyPairSync } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import Provider from "oidc-provider";
import { listen } from "./loopback";

const CLIENT = { client_id: "consort", client_secret: "a-secret-for-the-browser-tests" };
const INTERACTION = "/interaction/";

/** A real OpenID provider, at which `person` is always the one who signs in. */
export class OpenId {
  person = { sub: "subject-1", email: "first@example.com" };
  private url = "";
  private readonly server = createServer();

  async start() {
    this.url = await listen(this.server);
  }

  stop() {
    this.server.close().closeAllConnections();
  }

  get settings() {
    return {
      CONSORT_OIDC_ISSUER: this.url,
      CONSORT_OIDC_CLIENT_ID: CLIENT.client_id,
      CONSORT_OIDC_CLIENT_SECRET: CLIENT.client_secret,
    };
  }

  /** Registers Consort, whose address is known only once it has started with `settings`. */
  admit(origin: string) {
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const provider = new Provider(this.url, {
      clients: [{ ...CLIENT, redirect_uris: [`${origin}/api/sso/callback`] }],
      pkce: { required: () => true },
      claims: { email: ["email", "email_verified"], profile: ["name"] },
      jwks: { keys: [privateKey.export({ format: "jwk" })] },
      cookies: { keys: ["a-cookie-key"] },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      findAccount: (_, accountId) => ({
        accountId,
        claims: () => ({ ...this.person, email_verified: true }),
      }),
      // The provider's own pages would fetch a font from the internet.
      features: { devInteractions: { enabled: false } },
      renderError: (context, error) => {
        context.body = error;
      },
    });
    const serve = provider.callback();
    this.server.on("request", (request, response) =>
      request.url?.startsWith(INTERACTION)
        ? this.signIn(provider, request, response)
        : serve(request, response),
    );
  }

  private async signIn(provider: Provider, request: IncomingMessage, response: ServerResponse) {
    const accountId = this.person.sub;
    const grant = new provider.Grant({ accountId, clientId: CLIENT.client_id });
    grant.addOIDCScope("openid email profile");
    const consent = { grantId: await grant.save() };
    await provider.interactionFinished(request, response, { login: { accountId }, consent });
  }
}
