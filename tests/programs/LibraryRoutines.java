import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.Charset;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Random;
import java.util.function.DoubleUnaryOperator;
import java.util.zip.Adler32;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import java.util.zip.Checksum;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/**
 * Runs the methods that the VM replaces with native routines on seeded inputs. The expected output is that of the class
 * library's own Java code.
 */
public class LibraryRoutines {
    static final Random random = new Random(17);
    static long sum;

    public static void main(String[] arguments) throws Exception {
        section("strings", 600, LibraryRoutines::strings);
        section("encoders", 200, LibraryRoutines::encoders);
        section("arrays", 300, LibraryRoutines::arrays);
        section("base64", 200, LibraryRoutines::base64);
        section("checksums", 100, LibraryRoutines::checksums);
        section("digests", 40, LibraryRoutines::digests);
        section("ciphers", 40, LibraryRoutines::ciphers);
        section("big integers", 60, LibraryRoutines::bigIntegers);
        section("math", 2000, LibraryRoutines::math);
        double[] edges = {0.0, -0.0, 1, -1, 2, Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY};
        for (double x : edges) {
            System.out.println(Arrays.toString(Arrays.stream(edges).map(y -> Math.pow(x, y)).toArray()));
        }
        for (int power = 0; power <= 22; power++) {
            check(Math.log10(Double.parseDouble("1e" + power)) == power, "log10 of a power of ten");
        }
        System.out.println(Math.log10(0) + " " + Math.log10(-1) + " " + Math.rint(2.5) + " " + Math.ceil(-0.5));
        fails(() -> Arrays.fill(new int[3], 2, 1, 0));
        fails(() -> Arrays.fill(new long[3], -1, 2, 0));
        fails(() -> Arrays.fill(new byte[3], 0, 4, (byte) 0));
        fails(() -> Arrays.fill((char[]) null, 'a'));
        fails(() -> "\u0100bc".getChars(0, 3, new char[2], 0));
        fails(() -> Base64.getDecoder().decode("QUJD".repeat(100) + "*UJD" + "QUJD".repeat(3)));
        System.out.println(Arrays.equals((byte[]) null, null) + " " + Arrays.hashCode((int[]) null));
    }

    static void strings() {
        String text = text(length()), other = random.nextBoolean() ? text(length()) : altered(text);
        String part = random.nextBoolean() ? text(random.nextInt(5)) : text.substring(random.nextInt(text.length() + 1));
        int from = random.nextInt(text.length() + 4) - 2;
        add(text.hashCode(), text.equals(other) ? 1 : 0, text.compareTo(other), text.indexOf(part), text.indexOf(part, from));
        add(text.indexOf('c', from), text.indexOf('\u00e9'), text.indexOf('\u4e2d', from), text.indexOf('z'));
        add(new StringBuilder(text).append(other).indexOf(part, from), (text + other).hashCode());
        add(new String(text.toCharArray()).hashCode(), text.substring(text.length() / 2).hashCode());
    }

    static void encoders() {
        String text = text(length());
        for (String name : List.of("UTF-8", "ISO-8859-1", "US-ASCII")) {
            Charset charset = Charset.forName(name);
            add(text.getBytes(charset));
            add(charset.encode(CharBuffer.wrap(text.toCharArray())).hashCode());
            add(new String(text.getBytes(charset), charset).hashCode());
        }
    }

    static void arrays() {
        byte[] bytes = bytes(length()), changed = bytes.clone();
        if (bytes.length > 0 && random.nextBoolean()) {
            changed[random.nextInt(bytes.length)]++;
        }
        int end = random.nextInt(bytes.length + 1), start = random.nextInt(end + 1), value = random.nextInt();
        add(Arrays.mismatch(bytes, changed), Arrays.compare(bytes, start, end, changed, start, bytes.length));
        add(Arrays.equals(bytes, changed) ? 1 : 0, direct(bytes).mismatch(ByteBuffer.wrap(changed)));
        int[] ints = random.ints(bytes.length).toArray(), otherInts = ints.clone();
        long[] longs = random.longs(bytes.length).toArray(), otherLongs = longs.clone();
        short[] shorts = new short[bytes.length];
        double[] doubles = new double[bytes.length];
        Arrays.fill(bytes, start, end, (byte) value);
        Arrays.fill(ints, start, end, value);
        Arrays.fill(longs, start, end, -31L * value);
        Arrays.fill(shorts, (short) value);
        Arrays.fill(doubles, start, end, value / 3.0);
        add(Arrays.hashCode(bytes), Arrays.hashCode(ints), Arrays.hashCode(shorts), Arrays.hashCode(doubles));
        add(Arrays.mismatch(ints, otherInts), Arrays.mismatch(longs, otherLongs), Arrays.hashCode(longs));
        add(Arrays.equals(ints, otherInts) ? 1 : 0, Arrays.equals(longs, otherLongs) ? 1 : 0);
    }

    static void base64() {
        byte[] bytes = bytes(length() * 5);
        var encoders = List.of(Base64.getEncoder(), Base64.getUrlEncoder().withoutPadding(), Base64.getMimeEncoder());
        var decoders = List.of(Base64.getDecoder(), Base64.getUrlDecoder(), Base64.getMimeDecoder());
        for (int index = 0; index < 3; index++) {
            byte[] text = encoders.get(index).encode(bytes);
            add(text);
            check(Arrays.equals(decoders.get(index).decode(text), bytes), "Base64 round trip");
        }
    }

    static void checksums() {
        byte[] bytes = bytes(length() * 9);
        int start = random.nextInt(bytes.length + 1);
        for (Checksum checksum : List.of(new CRC32(), new CRC32C(), new Adler32())) {
            checksum.update(random.nextInt());
            checksum.update(bytes, start, bytes.length - start);
            checksum.update(direct(bytes).position(start));
            add(checksum.getValue());
        }
    }

    static void digests() throws Exception {
        for (String name : List.of("MD5", "SHA-1", "SHA-224", "SHA-256", "SHA-384", "SHA-512", "SHA3-256", "MD2")) {
            MessageDigest digest = MessageDigest.getInstance(name);
            byte[] bytes = bytes(length() * 2);
            int split = random.nextInt(bytes.length + 1);
            digest.update(bytes, 0, split);
            digest.update(bytes, split, bytes.length - split);
            add(digest.digest());
        }
    }

    static void ciphers() throws Exception {
        for (String name : List.of("AES/GCM/NoPadding", "AES/CTR/NoPadding", "AES/CBC/PKCS5Padding", "AES",
                "DESede/CTR/NoPadding", "DESede/CBC/PKCS5Padding")) {
            boolean isAes = name.startsWith("AES");
            var key = new SecretKeySpec(bytes(isAes ? 16 + 8 * random.nextInt(3) : 24), name.split("/")[0]);
            byte[] vector = bytes(isAes ? 16 : 8), plain = bytes(length() * 3);
            // Makes the counter carry.
            Arrays.fill(vector, random.nextInt(vector.length), vector.length, (byte) -1);
            var settings = name.contains("GCM") ? new GCMParameterSpec(128, vector)
                    : name.equals("AES") ? null : new IvParameterSpec(vector);
            Cipher cipher = Cipher.getInstance(name);
            cipher.init(Cipher.ENCRYPT_MODE, key, settings);
            byte[] buffer = new byte[cipher.getOutputSize(plain.length)];
            int split = random.nextInt(plain.length + 1), done = cipher.update(plain, 0, split, buffer);
            cipher.doFinal(plain, split, plain.length - split, buffer, done);
            add(buffer);
            cipher.init(Cipher.DECRYPT_MODE, key, settings);
            int length = cipher.doFinal(buffer, 0, buffer.length, buffer);
            check(Arrays.equals(buffer, 0, length, plain, 0, plain.length), name + " round trip in place");
        }
    }

    static void bigIntegers() {
        BigInteger x = number(), y = number(), modulus = number().setBit(0);
        add(x.multiply(y).hashCode(), x.multiply(x).hashCode(), y.pow(3).hashCode());
        add(x.modPow(new BigInteger(40, random), modulus).hashCode());
    }

    static void math() {
        double x = (random.nextDouble() - 0.3) * Math.scalb(1.0, random.nextInt(30) - 10), y = random.nextGaussian();
        near(Math::sin, StrictMath::sin, x);
        near(Math::cos, StrictMath::cos, x);
        near(Math::tan, StrictMath::tan, x);
        near(Math::exp, StrictMath::exp, x);
        near(Math::log, StrictMath::log, x);
        near(Math::log10, StrictMath::log10, x);
        near(base -> Math.pow(base, y), base -> StrictMath.pow(base, y), x);
        add(Arrays.hashCode(new double[] {Math.sqrt(x), Math.floor(x), Math.ceil(x), Math.rint(x), Math.fma(x, y, x)}));
        add(Math.multiplyHigh(random.nextLong(), random.nextLong()));
    }

    /** Each of the two may be one ulp from the exact result. */
    static void near(DoubleUnaryOperator fast, DoubleUnaryOperator strict, double x) {
        double got = fast.applyAsDouble(x), wanted = strict.applyAsDouble(x);
        check(Double.compare(got, wanted) == 0 || Math.abs(got - wanted) <= 2 * Math.ulp(wanted), "a function at " + x);
    }

    interface Round {
        void run() throws Exception;
    }

    static void section(String name, int rounds, Round round) throws Exception {
        sum = 0;
        for (int index = 0; index < rounds; index++) {
            round.run();
        }
        System.out.println(name + " " + Long.toHexString(sum));
    }

    static void fails(Round round) {
        try {
            round.run();
            System.out.println("no exception");
        } catch (Exception e) {
            System.out.println(e instanceof IndexOutOfBoundsException ? "out of bounds" : e.getClass().getName());
        }
    }

    static void check(boolean holds, String what) {
        if (!holds) {
            throw new AssertionError(what);
        }
    }

    static void add(long... values) {
        for (long value : values) {
            sum = sum * 1_000_003 + value;
        }
    }

    static void add(byte[] bytes) {
        for (byte value : bytes) {
            sum = sum * 1_000_003 + value;
        }
    }

    static int length() {
        return random.nextInt(random.nextBoolean() ? 20 : 400);
    }

    static byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return bytes;
    }

    static ByteBuffer direct(byte[] bytes) {
        return ByteBuffer.allocateDirect(bytes.length).put(bytes).flip();
    }

    static BigInteger number() {
        int bits = 1 + random.nextInt(2200);
        return random.nextInt(4) == 0 ? BigInteger.ONE.shiftLeft(bits & -32).subtract(BigInteger.ONE) : new BigInteger(bits, random);
    }

    /** Mostly from three letters, so that searches find partial matches. */
    static String text(int length) {
        char rare = "c\u00e9\u4e2d".charAt(random.nextInt(3));
        StringBuilder text = new StringBuilder();
        random.ints(length, 0, 40).forEach(pick -> text.append(pick == 0 ? rare : (char) ('a' + pick % 3)));
        return text.toString();
    }

    static String altered(String text) {
        char[] chars = text.toCharArray();
        if (chars.length > 0) {
            chars[random.nextInt(chars.length)] = 'b';
        }
        return new String(chars);
    }
}
