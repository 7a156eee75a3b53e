// A certified OpenID provider. Its own sign-in page takes any name, which here is the person's claims as JSON.
import Provider from "oidc-provider";

const [port, client] = process.argv.slice(1);

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "spendbrake", client_secret: "a-secret", redirect_uris: [`${client}/sign-in/sso/callback`] }],
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  pkce: { required: () => true },
  findAccount: (_, name) => ({ accountId: name, claims: () => ({ sub: name, ...JSON.parse(name) }) }),
});
// Its pages would have the browser fetch a font from the internet.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replaceAll(/@import url\(.*?\);/g, "");
});
provider.listen(port, "127.0.0.1");
