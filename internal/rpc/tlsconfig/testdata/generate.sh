#!/bin/sh
# Makes the stores in this folder, with keytool 17 and OpenSSL 3. They protect
# nothing. The password is "changeit" unless a command gives another.
set -eu
cd "$(dirname "$0")"
rm -f ./*.jks ./*.p12 ./*.pem ./*.der

kt() { keytool "$@" -storepass changeit -noprompt; }
new() { kt -genkeypair -startdate 1995/01/01 -validity 73000 "$@"; }
san=SAN=dns:localhost,ip:127.0.0.1

# What Flume's users have: a self-signed certificate with only a Common Name.
new -keystore cn-only.jks -storetype JKS -alias agent -keypass changeit -keyalg RSA -dname CN=collector
kt -exportcert -keystore cn-only.jks -alias agent -file cn-only.der
kt -importcert -keystore cn-only-trust.jks -storetype JKS -alias agent -file cn-only.der

# Self-signed, with names, and with a key password of its own.
new -keystore keypass.jks -storetype JKS -alias agent -keypass other-secret -keyalg EC -dname CN=agent -ext $san
new -keystore dsa.p12 -alias agent -keyalg DSA -dname CN=agent

# A root, an intermediate, and a server that the intermediate signed.
new -keystore ca.p12 -alias root -keyalg EC -dname CN=root -ext bc:c
new -keystore ca.p12 -alias middle -signer root -keyalg EC -dname CN=middle -ext bc:c
new -keystore ca.p12 -alias agent -signer middle -keyalg EC -dname CN=agent -ext $san
kt -exportcert -rfc -keystore ca.p12 -alias root -file root.pem
copy() { keytool -importkeystore -srckeystore ca.p12 -srcstorepass changeit -srcalias agent -deststorepass changeit "$@"; }
copy -destkeystore chain.p12
copy -destkeystore chain.jks -deststoretype JKS
copy -destkeystore chain-java8.p12 -J-Dkeystore.pkcs12.legacy
rm ca.p12

# Three keys, one of them expired, beside a trusted certificate.
cp chain.p12 several.p12
new -keystore several.p12 -alias other -keyalg Ed25519 -dname CN=other -ext SAN=dns:other.example
kt -genkeypair -startdate 1995/01/01 -validity 1 -keystore several.p12 -alias old -keyalg EC -dname CN=old -ext $san
kt -importcert -keystore several.p12 -alias root -file root.pem

# Truststores. The first is PKCS12 in spite of its name.
kt -importcert -keystore trust-pkcs12.jks -alias root -file root.pem
kt -importcert -keystore trust.jks -storetype JKS -alias root -file root.pem
kt -importcert -keystore trust-open.p12 -alias root -file root.pem \
	-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE -J-Dkeystore.pkcs12.macAlgorithm=NONE
openssl pkcs12 -export -nokeys -in root.pem -passout pass:changeit -out trust-openssl.p12
openssl pkcs12 -export -nokeys -in root.pem -passout pass: -out trust-openssl-empty.p12
openssl pkcs12 -export -nokeys -in root.pem -passout pass:changeit -certpbe NONE -out trust-openssl-plain.p12

# The server's chain and key as OpenSSL writes them.
openssl pkcs12 -in chain.p12 -passin pass:changeit -nokeys -out chain.pem
openssl pkcs12 -in chain.p12 -passin pass:changeit -nocerts -passout pass:changeit -out key-encrypted.pem
openssl ec -in key-encrypted.pem -passin pass:changeit -out key-ec.pem
openssl ec -in key-ec.pem -aes128 -passout pass:changeit -out key-ec-encrypted.pem
openssl pkcs12 -export -in chain.pem -inkey key-ec.pem -passout pass:changeit -out chain-openssl.p12

# An authority with a negative serial number, beside one on a curve that Go lacks.
new -keystore ca.p12 -alias negative -keyalg EC -dname CN=negative -ext bc:c
openssl pkcs12 -in ca.p12 -passin pass:changeit -noenc -out ca.pem
openssl x509 -in ca.pem -key ca.pem -preserve_dates -set_serial -32768 -out negative-root.pem
echo subjectAltName=DNS:localhost,IP:127.0.0.1 >names.ext
openssl x509 -in chain.pem -key key-ec.pem -clrext -preserve_dates |
	openssl x509 -CA negative-root.pem -CAkey ca.pem -extfile names.ext -preserve_dates -set_serial 1 -out negative-leaf.pem
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:brainpoolP256r1 -noenc -subj /CN=brainpool -keyout ca.pem -out brainpool.pem
kt -importcert -keystore negative-trust.jks -storetype JKS -alias negative -file negative-root.pem
kt -importcert -keystore negative-trust.jks -alias brainpool -file brainpool.pem
rm ca.p12 ca.pem brainpool.pem names.ext
