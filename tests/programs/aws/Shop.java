// Sets a shop up with version 2 of the Java SDK, and leaves it behind.
// The lab's copy of the SDK is relocated under smfs.shaded.

import java.util.Map;
import smfs.shaded.software.amazon.awssdk.core.sync.RequestBody;
import smfs.shaded.software.amazon.awssdk.http.SdkHttpClient;
import smfs.shaded.software.amazon.awssdk.http.apache.ApacheHttpClient;
import smfs.shaded.software.amazon.awssdk.services.dynamodb.DynamoDbClient;
import smfs.shaded.software.amazon.awssdk.services.dynamodb.model.AttributeValue;
import smfs.shaded.software.amazon.awssdk.services.glue.GlueClient;
import smfs.shaded.software.amazon.awssdk.services.kms.KmsClient;
import smfs.shaded.software.amazon.awssdk.services.s3.S3Client;
import smfs.shaded.software.amazon.awssdk.services.sts.StsClient;

@SuppressWarnings({"deprecation", "unchecked"})
public class Shop {
    static final String NAME = System.getenv().getOrDefault("NAME", "shop");
    static final SdkHttpClient HTTP = ApacheHttpClient.create();

    public static void main(String[] arguments) {
        bucket();
        table();
        key();
        var glue = GlueClient.builder().httpClient(HTTP).build();
        glue.createDatabase(it -> it.databaseInput(database -> database.name(NAME + "-sales")));
        System.out.println(NAME + " is open");
    }

    static void bucket() {
        var account = StsClient.builder().httpClient(HTTP).build().getCallerIdentity().account();
        var s3 = S3Client.builder().httpClient(HTTP).build();
        var bucket = NAME + "-receipts-" + account;
        var receipt = "one teapot\n".repeat(20000);
        s3.createBucket(it -> it.bucket(bucket));
        s3.putObject(it -> it.bucket(bucket).key("1.txt"), RequestBody.fromString(receipt));
        expect(receipt, s3.getObjectAsBytes(it -> it.bucket(bucket).key("1.txt")).asUtf8String());
    }

    static void table() {
        var dynamodb = DynamoDbClient.builder().httpClient(HTTP).build();
        var table = NAME + "-carts";
        dynamodb.createTable(it -> it.tableName(table)
                .billingMode("PAY_PER_REQUEST")
                .attributeDefinitions(id -> id.attributeName("id").attributeType("S"))
                .keySchema(id -> id.attributeName("id").keyType("HASH")));
        dynamodb.waiter().waitUntilTableExists(it -> it.tableName(table));
        var cart = Map.of("id", AttributeValue.fromS("a"));
        dynamodb.putItem(it -> it.tableName(table).item(cart));
        expect(cart, dynamodb.getItem(it -> it.tableName(table).key(cart).consistentRead(true)).item());
    }

    static void key() {
        var kms = KmsClient.builder().httpClient(HTTP).build();
        var key = kms.createKey(it -> it.description(NAME)).keyMetadata().keyId();
        kms.createAlias(it -> it.aliasName("alias/" + NAME).targetKeyId(key));
    }

    static void expect(Object wanted, Object found) {
        if (!wanted.equals(found)) {
            throw new AssertionError("read back something other than what was written");
        }
    }
}
