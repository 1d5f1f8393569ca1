<?xml version="1.0" encoding="UTF-8"?>
<!-- The libraries that Serval supplies to apps. build.rs fetches exactly these, without their dependencies, and embeds them. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>serval</groupId>
  <artifactId>supplied-libraries</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <properties><tomcat>11.0.29</tomcat></properties>
  <dependencies>
    <dependency><groupId>org.apache.tomcat</groupId><artifactId>tomcat-servlet-api</artifactId><version>${tomcat}</version></dependency>
    <dependency><groupId>org.apache.tomcat</groupId><artifactId>tomcat-jsp-api</artifactId><version>${tomcat}</version></dependency>
    <dependency><groupId>org.apache.tomcat</groupId><artifactId>tomcat-el-api</artifactId><version>${tomcat}</version></dependency>
    <dependency><groupId>org.apache.tomcat</groupId><artifactId>tomcat-jasper</artifactId><version>${tomcat}</version></dependency>
    <dependency><groupId>org.apache.tomcat</groupId><artifactId>tomcat-jasper-el</artifactId><version>${tomcat}</version></dependency>
    <dependency><groupId>org.apache.tomcat</groupId><artifactId>tomcat-api</artifactId><version>${tomcat}</version></dependency>
    <dependency><groupId>org.apache.tomcat</groupId><artifactId>tomcat-juli</artifactId><version>${tomcat}</version></dependency>
    <dependency><groupId>org.apache.tomcat</groupId><artifactId>tomcat-util</artifactId><version>${tomcat}</version></dependency>
    <dependency><groupId>org.apache.tomcat</groupId><artifactId>tomcat-util-scan</artifactId><version>${tomcat}</version></dependency>
    <dependency><groupId>org.eclipse.jdt</groupId><artifactId>ecj</artifactId><version>3.46.100</version></dependency>
    <dependency><groupId>jakarta.annotation</groupId><artifactId>jakarta.annotation-api</artifactId><version>3.0.0</version></dependency>
    <dependency><groupId>jakarta.websocket</groupId><artifactId>jakarta.websocket-api</artifactId><version>2.2.0</version></dependency>
    <dependency><groupId>jakarta.websocket</groupId><artifactId>jakarta.websocket-client-api</artifactId><version>2.2.0</version></dependency>
    <!-- Only the container's own loader sees those of this scope. -->
    <dependency><groupId>org.apache.tomcat</groupId><artifactId>tomcat-dbcp</artifactId><version>11.0.13</version><scope>runtime</scope></dependency>
  </dependencies>
</project>
