<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the jars of Java Flume. Package flume resolves them, once for each peer.version. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example.millrace</groupId>
  <artifactId>interop</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <!-- Flume's parent pins the versions of Avro, Netty and Thrift that each release ships with. -->
  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.apache.flume</groupId>
        <artifactId>flume-parent</artifactId>
        <version>${peer.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.apache.flume</groupId>
      <artifactId>flume-ng-node</artifactId>
      <version>${peer.version}</version>
      <exclusions>
        <!-- Under Flume 1.9, ZooKeeper brings an older Netty that would shadow Avro's. -->
        <exclusion>
          <groupId>org.jboss.netty</groupId>
          <artifactId>netty</artifactId>
        </exclusion>
        <!-- Derby's manifest names jars that do not exist, which javac warns about. -->
        <exclusion>
          <groupId>org.apache.flume.flume-ng-channels</groupId>
          <artifactId>flume-jdbc-channel</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.apache.flume.flume-ng-sources</groupId>
      <artifactId>flume-taildir-source</artifactId>
      <version>${peer.version}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.32</version>
    </dependency>
  </dependencies>

  <profiles>
    <!-- Kept apart, so that a plain Flume is measured without these jars. -->
    <profile>
      <id>stores</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.flume.flume-ng-sources</groupId>
          <artifactId>flume-kafka-source</artifactId>
          <version>${peer.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.flume.flume-ng-channels</groupId>
          <artifactId>flume-kafka-channel</artifactId>
          <version>${peer.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.flume.flume-ng-sinks</groupId>
          <artifactId>flume-ng-kafka-sink</artifactId>
          <version>${peer.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-client-api</artifactId>
          <version>3.5.0</version>
        </dependency>
        <dependency>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-client-runtime</artifactId>
          <version>3.5.0</version>
        </dependency>
      </dependencies>
    </profile>
    <!-- The HTTP sink, and the jar that holds the UUID interceptor. -->
    <profile>
      <id>extras</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.flume.flume-ng-sinks</groupId>
          <artifactId>flume-http-sink</artifactId>
          <version>${peer.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.flume.flume-ng-sinks</groupId>
          <artifactId>flume-ng-morphline-solr-sink</artifactId>
          <version>${peer.version}</version>
          <exclusions>
            <exclusion>
              <groupId>*</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
