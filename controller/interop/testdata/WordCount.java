import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.List;
import java.util.Properties;

import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.state.Stores;

/**
 * Counts the words in the topic "lines", and writes every new count to "counts".
 *
 * Its arguments are the brokers and a directory. Each line of input restarts it with an empty store.
 */
public class WordCount {
    public static void main(String[] args) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        do {
            var streams = new KafkaStreams(topology(), settings(args[0], args[1]));
            streams.setUncaughtExceptionHandler(failure -> {
                failure.printStackTrace();
                Runtime.getRuntime().halt(1);
                return null;
            });
            streams.start();
            if (input.readLine() == null) {
                Runtime.getRuntime().halt(0);
            }
            streams.close();
            System.out.println("closed");
        } while (true);
    }

    static Topology topology() {
        var builder = new StreamsBuilder();
        builder.<String, String>stream("lines")
            .flatMapValues(line -> List.of(line.split(" ")))
            .groupBy((key, word) -> word)
            .count(Materialized.as(Stores.inMemoryKeyValueStore("totals")))
            .toStream()
            .mapValues(count -> count.toString())
            .to("counts");
        return builder.build();
    }

    static Properties settings(String brokers, String directory) {
        var settings = new Properties();
        settings.put("application.id", "word-count");
        settings.put("bootstrap.servers", brokers);
        settings.put("state.dir", directory);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("replication.factor", 3);
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        // Without a cache every count is written, so one that is lost or repeated shows.
        settings.put("statestore.cache.max.bytes", 0);
        // A static member gets its tasks back at once after a restart.
        settings.put("group.instance.id", "only");
        return settings;
    }
}
