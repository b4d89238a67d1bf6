<!-- A stand-in for MONIT's broker. The placeholders are environment variables. -->
<beans xmlns="http://www.springframework.org/schema/beans" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans-2.0.xsd
  http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer"/>
  <broker xmlns="http://activemq.apache.org/schema/core" useJmx="false" advisorySupport="false" dataDirectory="${activemq.data}">
    <plugins>
      <simpleAuthenticationPlugin>
        <users><authenticationUser username="monit" password="${BROKER_PASSWORD}" groups="cms"/></users>
      </simpleAuthenticationPlugin>
    </plugins>
    <transportConnectors>
      <transportConnector name="stomp" uri="stomp://${BIND}:${BROKER_PORT}"/>
    </transportConnectors>
  </broker>
</beans>
