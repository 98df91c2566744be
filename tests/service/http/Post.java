import java.net.URI;
import java.net.http.*;

/** Posts each body to the URL, with Java's client on its defaults. */
class Post {
    public static void main(String[] arguments) throws Exception {
        var client = HttpClient.newHttpClient();
        for (int i = 1; i < arguments.length; i++) {
            var body = HttpRequest.BodyPublishers.ofString(arguments[i]);
            var request = HttpRequest.newBuilder(URI.create(arguments[0])).POST(body).build();
            System.out.println(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
        }
    }
}
