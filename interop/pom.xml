<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the jars of Java Flume. Package flume resolves them, once for each flume.version. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example.millrace</groupId>
  <artifactId>interop</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <flume.version>1.11.0</flume.version>
  </properties>

  <!-- Flume's parent pins the versions of Avro, Netty and Thrift that each release ships with. -->
  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.apache.flume</groupId>
        <artifactId>flume-parent</artifactId>
        <version>${flume.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.apache.flume</groupId>
      <artifactId>flume-ng-node</artifactId>
      <version>${flume.version}</version>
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
      <version>${flume.version}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.32</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.6.1</version>
      </plugin>
    </plugins>
  </build>
</project>
