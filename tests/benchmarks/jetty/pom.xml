<?xml version="1.0" encoding="UTF-8"?>
<!-- The parts of Jetty that a WAR with annotations needs. They stay off the class path of the other benchmarks. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>serval</groupId>
  <artifactId>benchmarks-jetty</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.eclipse.jetty.ee11</groupId><artifactId>jetty-ee11-annotations</artifactId><version>12.1.4</version></dependency>
    <dependency><groupId>org.eclipse.jetty</groupId><artifactId>jetty-slf4j-impl</artifactId><version>12.1.4</version></dependency>
  </dependencies>
</project>
